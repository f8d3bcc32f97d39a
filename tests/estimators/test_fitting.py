"""Labels, weights, probabilities, seeds and parameters."""

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy.special import expit
from sklearn.metrics import recall_score

from skdssgp import BalancedBlockGPClassifier, CascadeGPClassifier, DSSGPClassifier, metrics
from skdssgp.subsets import BalancedBlockDSS, HierarchicalDSS
from tests.helpers import every_kind, linear, mixed, paper_kinds, quick, single_kinds


@every_kind
@pytest.mark.parametrize(
    "labels", [[-1, 3, 7], ["a", "b c", "é"], [False, True], [0.0, 2.0], np.uint8([3, 200])]
)
def test_labels_come_back_in_their_own_type(kind, labels):
    codes = np.repeat(range(len(labels)), [1000, 50, 1][: len(labels)])
    X, y = (
        codes[:, None] * 8 + np.random.default_rng(0).normal(size=(len(codes), 2)),
        np.array(labels)[codes],
    )
    predicted = quick(kind).fit(X, y).predict(X)
    assert predicted.dtype == y.dtype
    assert np.mean(predicted == y) > 0.99


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, 1, np.nan], "missing labels"),
        (["a", "b", None], "missing labels"),
        (["a", "b", np.nan], "missing labels"),
        (pd.array([0, 1, None], "Int64"), "missing labels"),
        (pd.Categorical(["a", "b", None]), "missing labels"),
        ([0.5, 1, 2], "continuous"),
        (["a", 1, 2], "all text or all numbers"),
        (np.arange(3).astype("M8[ns]"), "datetime64"),
        ([0, 1, 2**70], "more than 64 bits"),
        ([1, 1, 1], "only one class"),
        ([0, 1], "inconsistent numbers"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        DSSGPClassifier().fit(np.eye(3), y)


@pytest.mark.parametrize("twin", ["CAFÉ", " café", "café.", "cafe\u0301", "\uff43afé"])
def test_labels_that_are_nearly_the_same_get_a_warning(twin):
    X, y = linear(100)
    with pytest.warns(UserWarning, match="y has labels that differ only"):
        quick(DSSGPClassifier).fit(X, np.array(["café", twin])[y])


@every_kind
def test_every_parameter_names_itself_when_it_is_wrong(kind):
    for name in kind().get_params():
        for value in "nonsense", -2.5:
            with pytest.raises(ValueError, match=name):
                quick(kind, **{name: value}).fit(*linear(50))


@every_kind
def test_a_failed_fit_loses_nothing(kind):
    X, y = linear(200)
    model = quick(kind).fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(ValueError, match="infinity"):
        model.fit(np.full((200, 2), np.inf), y)
    np.testing.assert_array_equal(model.decision_function(X), before)


@every_kind
def test_rows_of_weight_zero_have_no_effect(kind):
    X, y = mixed(400)
    junk = X[:100].assign(age=1e6, colour="junk")
    weights = np.repeat([0, 1], [100, 400])
    padded = quick(kind).fit(pd.concat([junk, X]), np.append(y[100:200], y), sample_weight=weights)
    np.testing.assert_array_equal(
        padded.decision_function(X), quick(kind).fit(X, y).decision_function(X)
    )


@every_kind
def test_sample_weights_decide_between_conflicting_rows(kind):
    X, y = linear(500)
    both = np.vstack([X, X]), np.append(y, 1 - y)
    assert quick(kind).fit(*both, sample_weight=np.repeat([1, 0.05], 500)).score(X, y) > 0.88
    assert quick(kind).fit(*both, sample_weight=np.repeat([1, 20], 500)).score(X, y) < 0.12


@every_kind
def test_class_weights_are_matched_by_label(kind):
    X, y = linear(3000, noise=1.5, threshold=3)
    y = np.where(y, "fraud", "ok")
    recalls = [
        recall_score(y, quick(kind, class_weight=weight).fit(X, y).predict(X), pos_label="fraud")
        for weight in (None, {"ok": 1, "fraud": 10}, "balanced")
    ]
    assert recalls[0] + 0.25 < min(recalls[1:])
    with pytest.raises(ValueError, match="Fraud"):
        quick(kind, class_weight={"Fraud": 10}).fit(X, y)


@every_kind
@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
def test_a_class_of_weight_zero_is_never_predicted(kind):
    X, y = mixed(300, 3)
    assert set(quick(kind, class_weight={"mid": 0}).fit(X, y).predict(X)) == {"low", "top"}
    assert set(quick(kind, class_weight={"mid": 0, "top": 0}).fit(X, y).predict(X)) == {"low"}


@every_kind
def test_a_model_of_one_class_gets_a_warning(kind):
    with pytest.warns(UserWarning, match="only one class, False.*class_weight"):
        quick(kind).fit(np.arange(300)[:, None] % 3, np.arange(300) < 30)


@every_kind
@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
def test_noise_gets_the_base_rate(kind):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 5)), rng.random(20_000) < 0.01
    model = quick(kind).fit(X, y)
    assert model.predict_proba(rng.normal(size=(5000, 5)))[:, 1].mean() == pytest.approx(
        y.mean(), rel=0.15
    )


@every_kind
def test_probabilities_are_calibrated(kind):
    model = quick(kind).fit(*linear(20_000, noise=1, threshold=2))
    X, y = linear(20_000, noise=1, threshold=2, seed=1)
    p = model.predict_proba(X)[:, 1]
    assert np.abs(np.bincount((10 * p).astype(int), p - y)).sum() / len(y) < 0.02
    np.testing.assert_allclose(p, expit(model.decision_function(X)), atol=1e-15)


@paper_kinds
def test_calibration_is_strictly_increasing_in_the_raw_output(kind):
    X, y = linear(noise=1)
    (function,) = quick(kind).fit(X, y)._state.model.functions
    assert (np.diff(function.calibration(np.linspace(-1000, 1000, 20_001))) > 0).all()


@paper_kinds
def test_without_calibration_the_rule_is_equation_9(kind):
    X, y = linear()
    model = quick(kind, calibrate=False, scale=False).fit(X, y)
    np.testing.assert_allclose(
        2 * model.predict_proba(X)[:, 1] - 1, np.tanh(model.decision_function(X) / 2), atol=1e-12
    )
    assert model.runs_["training_error"][model.runs_["kept"]][-1] == pytest.approx(
        1 - model.score(X, y)
    )


@every_kind
def test_one_seed_gives_one_model_however_it_is_run(kind):
    X, y = mixed(400, 3)
    expected = quick(kind, n_runs=2).fit(X, y).decision_function(X)
    for backend in "threading", "loky":
        with parallel_config(backend=backend):
            model = quick(kind, n_runs=2, n_jobs=2).fit(X, y)
        np.testing.assert_array_equal(model.decision_function(X), expected)
    assert (quick(kind, n_runs=2, random_state=1).fit(X, y).decision_function(X) != expected).any()


@single_kinds
def test_runs_differ_and_the_best_is_kept(kind):
    X, y = linear(noise=1)
    model = quick(kind, n_runs=5).fit(X, y)
    runs = model.runs_
    history = model.history_
    courses = {
        tuple(
            history[name][history["run"] == run].tobytes() for name in ("loss", "row_evaluations")
        )
        for run in range(5)
    }
    assert len(set(runs["seed"])) == len(courses) == 5
    (kept,) = np.flatnonzero(runs["kept"])
    predicted = model.predict(X)
    assert (
        runs["training_error"][kept]
        == runs["training_error"].min()
        == pytest.approx(np.mean(predicted != y))
    )
    assert runs["detection_rate"][kept] == pytest.approx(
        metrics.detection_rate(y, predicted), abs=0.03
    )
    assert runs["n_instructions"][kept] == model.n_instructions_


def test_an_early_perfect_program_is_the_one_returned():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    for seed in range(5):
        model = DSSGPClassifier(
            subset_size=1,
            population_size=8,
            n_runs=1,
            calibrate=False,
            scale=False,
            random_state=seed,
        )
        model.fit(X, X[:, 0] > 0)
        assert model.history_["loss"][-1] == 0
        assert model.score(X, X[:, 0] > 0) == 1


@paper_kinds
@pytest.mark.parametrize("partition_rows", [False, True])
def test_runs_can_vote(kind, partition_rows):
    model = quick(kind, n_runs=3, combine="vote", partition_rows=partition_rows).fit(*mixed(1500))
    assert model.score(*mixed(seed=1)) > 0.85
    assert sum(map(bool, model._state.model.functions[0].weights)) == 3


def test_a_cascade_beats_its_first_layer():
    X = np.random.default_rng(0).normal(size=(3000, 8))
    y = np.sin(2 * X[:, 0]) + X[:, 1:].clip(0).sum(axis=1) > 2.8
    model, gains = CascadeGPClassifier(strategy=BalancedBlockDSS(), max_blocks=2), []
    for seed in range(4):
        scores = [
            model.set_params(n_layers=n, random_state=seed).fit(X, y).score(X, y) for n in (1, 12)
        ]
        gains.append(scores[1] - scores[0])
    assert np.mean(gains) > 0.02


@paper_kinds
def test_the_wider_function_set(kind):
    X = np.random.default_rng(0).integers(100, size=(2000, 2))
    y = (X[:, 0] > 37) & (X[:, 1] <= 80)
    functions = ["add", "sub", "min", "max", "abs", "compare", "gate", "hinge", "real"]
    assert quick(kind, function_set=functions, max_blocks=300).fit(X, y).score(X, y) > 0.98


def test_flat_parameters_reach_the_strategy():
    X, y = linear(500)
    flat = quick(DSSGPClassifier, subset_size=20).fit(X, y)
    nested = quick(DSSGPClassifier, strategy=HierarchicalDSS(subset_size=20)).fit(X, y)
    np.testing.assert_array_equal(flat.runs_["row_evaluations"], nested.runs_["row_evaluations"])


def test_the_papers_measures():
    truth, predicted = list("aaaabb"), list("aaabba")
    assert metrics.detection_rate(truth, predicted) == 0.5
    assert metrics.false_positive_rate(truth, predicted) == 0.25
    assert metrics.detection_rate(truth, predicted, pos_label="a") == 0.75
    assert metrics.detection_rate(truth, predicted, sample_weight=[1, 1, 1, 1, 3, 1]) == 0.75
    with pytest.raises(ValueError, match="pos_label"):
        metrics.detection_rate(list("abc"), list("abc"))
    assert metrics.degenerate_share(quick(BalancedBlockGPClassifier).fit(*linear())) == 0
    with pytest.warns(UserWarning, match="only one class"):
        assert (
            metrics.degenerate_share(quick(DSSGPClassifier).fit(np.ones((9, 1)), np.arange(9) < 3))
            == 1
        )
