"""Warm starts, streams, time budgets, Ctrl-C and progress."""

import os
import pickle
import signal
import subprocess
import threading

import numpy as np
import pytest
from sklearn.metrics import log_loss

from skdssgp import BoostedGPClassifier, CascadeGPClassifier, DSSGPClassifier, load, save
from skdssgp.subsets import SubsetStrategy, Visit
from tests.helpers import (
    every_kind,
    linear,
    mixed,
    paper_kinds,
    python_command,
    quick,
    single_kinds,
)


@paper_kinds
def test_a_warm_start_loses_no_progress(kind, tmp_path):
    X, y = mixed()
    model = quick(kind, warm_start=True, n_runs=1).fit(X, y)
    score = model.score(X, y)
    save(model, tmp_path / "model.json")
    copies = pickle.loads(pickle.dumps(model)), load(tmp_path / "model.json")
    for own in model, *copies:
        own.set_params(max_blocks=1, max_subsets=1).fit(X, y)
        assert own.score(X, y) >= score
        np.testing.assert_array_equal(own.decision_function(X), model.decision_function(X))
    assert model.set_params(warm_start=False).fit(X, y).score(X, y) < score


def test_a_warm_start_adds_layers():
    X, y = mixed()
    model = quick(CascadeGPClassifier, n_layers=2, warm_start=True).fit(X, y)
    layers = model._state.lineages[0].programs
    model.set_params(n_layers=4).fit(X, y)
    assert model.runs_["layer"].tolist() == [2, 3]
    assert model._state.lineages[0].programs[:2] == layers


def test_a_warm_start_goes_on_boosting():
    X, y = mixed(2000)
    model, losses = BoostedGPClassifier(max_rounds=1, warm_start=True, random_state=0), []
    for _ in range(3):
        model = pickle.loads(pickle.dumps(model.fit(X, y)))
        losses.append(log_loss(y, model.predict_proba(X)))
    assert losses[2] < losses[1] < 0.9 * losses[0]


@every_kind
def test_a_warm_start_takes_new_rows_but_not_new_columns(kind):
    X, y = mixed()
    known = X.income.notna() & (X.colour != "red")
    model = quick(kind, warm_start=True).fit(X[known].assign(member=True), y[known])
    assert model.fit(X, y).score(*mixed(seed=1)) > 0.8
    with pytest.raises(ValueError, match="missing:\n- age"):
        model.fit(X.drop(columns="age"), y)
    with pytest.raises(ValueError, match="'age' has changed"):
        model.fit(X.assign(age=np.where(X.age > 40, "old", "young")), y)


@single_kinds
@pytest.mark.parametrize("order", ["label", "colour"])
def test_partial_fit_takes_chunks_with_one_class_or_new_categories(kind, order):
    X, y = mixed(3000, 3)
    rows = np.argsort(y if order == "label" else X.colour.fillna("").to_numpy(), kind="stable")
    model = quick(kind, n_runs=1)
    for chunk in np.array_split(rows, 6):
        model.partial_fit(X.iloc[chunk].infer_objects(), y[chunk], classes=np.unique(y))
        model = pickle.loads(pickle.dumps(model))
    test = mixed(n_classes=3, seed=1)
    assert model.score(*test) > quick(kind, n_runs=1).fit(X, y).score(*test) - 0.05


@single_kinds
def test_a_chunk_of_one_class_does_not_erase_an_earlier_fit(kind):
    X, y = linear()
    model = quick(kind).fit(X, y)
    for label in 1, 0:
        assert model.partial_fit(X[y == label], y[y == label]).score(X, y) > 0.9
    with pytest.raises(ValueError, match=r"warm_start, y must .* none of \[0\]"):
        model.set_params(warm_start=True).fit(X[y == 1], y[y == 1])


def test_partial_fit_keeps_a_bounded_sample_and_the_true_rates(monkeypatch):
    monkeypatch.setattr("skdssgp._data.reservoir.MAX_ROWS", 2000)
    model, sizes = quick(DSSGPClassifier, n_runs=1), []
    for seed in range(8):
        X, y = linear(5000, seed=seed, noise=1, threshold=3.5)
        sizes.append(len(pickle.dumps(model.partial_fit(X, y, classes=[0, 1]))))
    assert sizes[-1] < 1.2 * sizes[1]
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.25)


@pytest.mark.filterwarnings("ignore:Column .age. is text")
def test_partial_fit_refuses_a_bad_chunk_and_loses_nothing():
    (X, y), model = mixed(300), quick(DSSGPClassifier)
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X, y)
    before = pickle.dumps(model.partial_fit(X, y, classes=np.unique(y)))
    with pytest.raises(ValueError, match="not among the classes"):
        model.partial_fit(X, ["new"] * 300)
    with pytest.raises(ValueError, match="'age'"):
        model.partial_fit(X.assign(age="unknown"), y)
    assert pickle.dumps(model) == before


class Endless(SubsetStrategy):
    def visits(self, y, rng):
        while True:
            yield Visit(np.arange(len(y)), n_subsets=2**30)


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
    model = kind(max_time=1e-6, random_state=0).fit(X, y)
    assert len(model.runs_["seed"]) == 1
    assert len(model.history_["step"]) <= 8
    assert model.score(X, y) >= 0.6


@pytest.mark.skipif(os.name != "posix", reason="needs SIGINT")
@pytest.mark.parametrize(("n_jobs", "verbose"), [(1, 0), (2, 0), (2, 1)])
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
