"""Time limits, Ctrl-C and the progress bar."""

import os
import signal
import subprocess
import threading

import numpy as np
import pytest
from joblib import parallel_config

from skdssgp import CascadeGPClassifier, DSSGPClassifier
from skdssgp._training.parallel.pool import Pool
from tests.helpers import every_kind, linear, mixed, python_command, quick
from tests.problems import Endless


@pytest.mark.parametrize("kind", [DSSGPClassifier, CascadeGPClassifier])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_max_time_ends_an_endless_fit_with_a_model_for_every_class(kind, n_jobs):
    X, y = mixed(300, 3)
    model = kind(strategy=Endless(), max_time=0.6, n_runs=50, n_jobs=n_jobs, random_state=0).fit(
        X, y
    )
    assert set(model.runs_["class_index"]) == {0, 1, 2}
    assert len(model.runs_["seed"]) < 150
    assert np.isfinite(model.decision_function(X)).all()


@every_kind
@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
def test_a_fit_that_starts_out_of_time_does_the_least_work(kind):
    X, y = linear(200_000)
    with pytest.warns(UserWarning, match="max_time ended the pass"):
        model = kind(max_time=1e-6, random_state=0).fit(X, y)
    assert len(model.runs_["seed"]) == 1
    assert len(model.history_["step"]) <= 8
    assert model.score(X, y) >= 0.6


@pytest.mark.skipif(os.name != "posix", reason="needs SIGINT")
@pytest.mark.parametrize(("n_jobs", "verbose"), [(1, 0), (2, 0), (2, 1)])
@pytest.mark.slow
def test_ctrl_c_leaves_no_thread_running(n_jobs, verbose):
    source = f"""
        import os, signal, threading, numpy as np
        from skdssgp import DSSGPClassifier
        from skdssgp.subsets import SubsetStrategy, Visit

        class Endless(SubsetStrategy):
            def visits(self, y, rng):
                yield Visit(np.arange(len(y)))
                os.write(1, b"running\\n")
                yield Visit(np.arange(len(y)), n_subsets=2**30)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).normal(size=(500, 3))
        model = DSSGPClassifier(strategy=Endless(), n_jobs={n_jobs}, verbose={verbose})
        try:
            model.fit(X, X[:, 0] > 0)
        except KeyboardInterrupt:
            print("threads:", threading.active_count())
    """
    process = subprocess.Popen(python_command(source), stdout=subprocess.PIPE, text=True)
    try:
        while process.stdout.readline() not in ("running\n", ""):
            pass
        process.send_signal(signal.SIGINT)
        assert "threads: 1" in process.communicate(timeout=120)[0]
    finally:
        process.kill()


@every_kind
def test_verbose_shows_one_bar_with_the_best_score(kind, capsys):
    threads = threading.active_count()
    quick(kind).fit(*linear(200))
    assert capsys.readouterr() == ("", "")
    quick(kind, verbose=1, n_runs=2, n_jobs=2).fit(*linear(200))
    shown = capsys.readouterr().err
    assert shown.count("\n") == 1 and "100%" in shown and "best" in shown
    assert "tqdm_monitor" not in [thread.name for thread in threading.enumerate()[threads:]]


@pytest.mark.parametrize(
    "config", [{"n_jobs": 2}, {"n_jobs": 3, "backend": "threading"}, {"backend": "sequential"}]
)
def test_the_time_is_shared_among_the_workers_that_a_parallel_config_gives(config, monkeypatch):
    sizes, seen = [], set()
    monkeypatch.setattr(Pool, "map", spy(Pool.map, lambda pool: sizes.append(pool.n_workers)))
    barrier = threading.Barrier(config.get("n_jobs", 1), timeout=60)

    class Meeting(Endless):
        def visits(self, y, rng):
            seen.add(threading.get_ident())
            barrier.wait()  # passes only if that many runs really go on at once
            return super().visits(y, rng)

    X = np.arange(60)[:, None]
    with parallel_config(**config):
        DSSGPClassifier(strategy=Meeting(), fitness="sse", n_runs=1, max_time=0.3).fit(
            X, X[:, 0] // 10
        )
    assert sizes == [len(seen)] == [barrier.parties]


def spy(method, note):
    return lambda self, *arguments: note(self) or method(self, *arguments)
