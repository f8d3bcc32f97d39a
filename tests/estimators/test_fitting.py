"""Parameters, seeds and probabilities."""

import numpy as np
import pytest
from joblib import parallel_config
from scipy.special import expit

from skdssgp import DSSGPClassifier
from skdssgp.subsets import HierarchicalDSS
from tests.helpers import curved, every_kind, linear, paper_kinds, quick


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
def test_a_model_of_one_class_gets_a_warning(kind):
    with pytest.warns(UserWarning, match="only one class, False.*no better than chance"):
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


@every_kind
@pytest.mark.slow
def test_one_seed_gives_one_model_however_it_is_run(kind):
    X, y = curved(400)
    expected = quick(kind, n_runs=2).fit(X, y).decision_function(X)
    for backend in "threading", "loky":
        with parallel_config(backend=backend):
            model = quick(kind, n_runs=2, n_jobs=2).fit(X, y)
        np.testing.assert_array_equal(model.decision_function(X), expected)
    assert (quick(kind, n_runs=2, random_state=1).fit(X, y).decision_function(X) != expected).any()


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
