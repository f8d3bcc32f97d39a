"""A Dask DataFrame on worker processes, none of which could hold it."""

import os
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from tornado.iostream import BaseIOStream

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, DSSGPClassifier, predict_table
from skdssgp._data.streams import training
from tests.data.streams.tables import events, shops, write
from tests.helpers import quick

N_PARTS, N_ROWS, N_COLUMNS, LIMIT = 48, 50_000, 40, 700e6
N_BYTES = 8 * N_PARTS * N_ROWS * N_COLUMNS

pytestmark = pytest.mark.slow


def partition(number, kill=None):
    """``kill`` is a file, and the first worker to make it dies."""
    if kill and number == 20 and not Path(kill).exists():
        Path(kill).touch()
        os._exit(1)
    frame = pd.DataFrame(np.random.default_rng(number).random((N_COLUMNS, N_ROWS)).T, copy=False)
    return frame.add_prefix("c").assign(y=frame[0] + frame[1] > 1.8)


def table(kill=None):
    return dd.from_map(partition, range(N_PARTS), kill=kill, meta=partition(0)[:0])


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, processes=True, memory_limit=LIMIT, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_little_travels_and_a_lost_worker_changes_nothing(client, monkeypatch, tmp_path):
    received, read_into = [], BaseIOStream.read_into

    def counting(stream, buffer, partial=False):
        received.append(len(buffer))
        return read_into(stream, buffer, partial)

    monkeypatch.setattr(BaseIOStream, "read_into", counting)  # the client's and the scheduler's
    # The bound on the traffic holds from this size on.
    monkeypatch.setattr(training, "_LARGE_TABLE", N_PARTS * N_ROWS)
    model = quick(DSSGPClassifier, n_runs=1).fit(table(), "y")
    between_workers = client.run(lambda dask_worker: dask_worker.transfer_incoming_log)
    assert N_BYTES > LIMIT
    assert 0.01 < sum(received) / N_BYTES < 0.1
    assert sum(entry["total"] for log in between_workers.values() for entry in log) < 1e6
    assert model.score(partition(99), "y") > 0.995

    again = quick(DSSGPClassifier, n_runs=1).fit(table(str(tmp_path / "killed")), "y")
    assert (tmp_path / "killed").exists()
    assert again._state.model == model._state.model


def test_predictions_are_lazy_and_keep_the_partitions(client, tmp_path):
    frame = events(3000)[0]
    model = quick(BoostedGPClassifier).fit(frame, "fraud")
    indexed = dd.from_pandas(frame.set_index(frame.index * 2), npartitions=5)
    for X in indexed, dd.read_parquet(write(tmp_path, frame, 6)):
        labels, p = model.predict(X), model.predict_proba(X)
        assert isinstance(labels, dd.Series) and p.columns.tolist() == [False, True]
        assert labels.divisions == p.divisions == X.divisions
        with dask.config.set({"optimization.tune.active": False}):
            lengths = [own.map_partitions(len).compute().tolist() for own in (labels, p, X)]
        assert lengths[0] == lengths[1] == lengths[2]
        np.testing.assert_array_equal(
            X.assign(p=p[True]).compute().p, model.predict_proba(frame)[:, 1]
        )
    expected = model.predict(frame)
    model.fit(frame.assign(fraud=~frame.fraud), "fraud")
    np.testing.assert_array_equal(labels.compute(), expected)


def test_nothing_is_computed_until_asked(client, tmp_path):
    quick(DSSGPClassifier).fit(partition(0)[:2000], "y").predict(table(str(tmp_path / "killed")))
    assert not (tmp_path / "killed").exists()


def test_workers_send_predictions_beside_their_keys(client):
    frame = events(3000)[0]
    model = quick(BoostedGPClassifier).fit(frame, "fraud")
    result = predict_table(model, dd.from_pandas(frame, npartitions=5), ["noise"]).read_all()
    np.testing.assert_array_equal(result["noise"], frame.noise)
    np.testing.assert_array_equal(result["score"], model.decision_function(frame))


def test_the_workers_sum_all_the_rows(client, small_samples):
    frame, truth = shops()
    model = BoostedGPRegressor(random_state=0).fit(dd.from_pandas(frame, npartitions=4), "y")
    assert model.n_samples_seen_ == len(frame)
    assert np.mean((model.predict(frame) - truth) ** 2) < 0.04
