"""Memory maps, nested parallelism and Dask."""

import os
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker
from joblib import parallel_config
from sklearn.model_selection import GridSearchCV

from skdssgp import BoostedGPClassifier, CascadeGPClassifier, DSSGPClassifier
from skdssgp.subsets import HierarchicalDSS
from tests.helpers import every_kind, linear, mixed, quick


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("map") / "X.npy"
    X = rng.standard_normal((2_000_000, 50), np.float32)
    np.save(path, X)
    return np.load(path, mmap_mode="r"), X[:, 0] > X[:, 1]


@every_kind
@pytest.mark.slow
def test_a_read_only_memory_map_is_never_copied(kind, mapped):
    X, y = mapped
    quick(kind).fit(X[:500], y[:500])  # compiling allocates too
    model = quick(kind, n_jobs=2, **{"max_rounds": 2} if kind is BoostedGPClassifier else {})
    tracemalloc.start()
    score = np.mean(model.fit(X, y).predict(X) == y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score > 0.95
    # Each job's samples take up to 180 MB here, and both may peak at once. A copy comes on top.
    assert peak < X.nbytes


def test_a_memory_map_gives_the_same_model_as_an_array(mapped):
    X, y = mapped
    models = [quick(DSSGPClassifier, n_runs=1).fit(own, y) for own in (X, np.array(X))]
    assert models[0]._state.model == models[1]._state.model


@every_kind
def test_a_pickle_does_not_grow_with_the_rows(kind):
    small, large = (len(pickle.dumps(quick(kind).fit(*linear(n)))) for n in (1000, 100_000))
    assert large < small + 20_000 < 70_000


@pytest.mark.slow
def test_all_cores_inside_a_parallel_search():
    X, y = linear(400)
    grid = {"subset_size": [20, 50]}
    serial = GridSearchCV(quick(DSSGPClassifier), grid, cv=2).fit(X, y)
    nested = GridSearchCV(quick(DSSGPClassifier, n_jobs=-1), grid, cv=2, n_jobs=2).fit(X, y)
    np.testing.assert_array_equal(*(s.cv_results_["mean_test_score"] for s in (serial, nested)))


class Witness(HierarchicalDSS):
    """Notes in a folder which process ran, and on which copy of the data. Can kill one worker."""

    def __init__(self, folder, kill=False):
        super().__init__(max_blocks=150)
        self.folder, self.kill = folder, kill

    def visits(self, y, rng):
        (plugin,) = (p for name, p in get_worker().plugins.items() if name.startswith("skdssgp"))
        copy = vars(plugin).setdefault("token", os.urandom(4).hex())
        Path(self.folder, f"{os.getpid()}-{copy}").touch()
        if self.kill:
            try:
                Path(self.folder, "killed").touch(exist_ok=False)
                os._exit(1)
            except FileExistsError:
                pass
        yield from super().visits(y, rng)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.slow
class TestDask:
    @every_kind
    def test_the_model_equals_the_local_one(self, client, kind):
        X, y = mixed(500, 3)
        with parallel_config(backend="dask"):
            remote = quick(kind, n_jobs=-1, verbose=1).fit(X, y)
        assert remote._state.model == quick(kind).fit(X, y)._state.model

    def test_each_worker_gets_runs_and_one_copy_of_the_data(self, client, tmp_path):
        model = CascadeGPClassifier(
            n_layers=3, n_runs=4, strategy=Witness(str(tmp_path)), n_jobs=-1
        )
        with parallel_config(backend="dask"):
            model.fit(*linear())
        processes = [path.name.split("-")[0] for path in tmp_path.iterdir()]
        assert len(processes) == len(set(processes)) == 2
        assert "skdssgp" not in str(client.run(lambda dask_worker: list(dask_worker.plugins)))

    def test_a_worker_is_lost_during_a_fit(self, client, tmp_path):
        X, y = linear()
        with parallel_config(backend="dask"):
            remote = DSSGPClassifier(
                strategy=Witness(str(tmp_path), kill=True), n_jobs=-1, random_state=0
            ).fit(X, y)
        assert (tmp_path / "killed").exists()
        assert (
            remote._state.model
            == DSSGPClassifier(max_blocks=150, random_state=0).fit(X, y)._state.model
        )

    @pytest.mark.parametrize(("n_jobs", "config"), [(1, {}), (None, {"n_jobs": 1})])
    def test_one_job_sends_nothing(self, client, monkeypatch, n_jobs, config):
        for name in "register_plugin", "submit", "scatter":
            monkeypatch.setattr(client, name, None)
        with parallel_config(backend="dask", **config):
            assert quick(DSSGPClassifier, n_jobs=n_jobs).fit(*linear()).score(*linear()) > 0.9
