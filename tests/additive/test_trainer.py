"""The boosted classifier as a whole."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

from skdssgp import BoostedGPClassifier
from skdssgp._model.operators import Op, opcodes
from tests.helpers import linear, mixed


@pytest.fixture(scope="module", params=[2, 3])
def fitted(request):
    X, y = mixed(2000, request.param)
    return BoostedGPClassifier(random_state=0).fit(X, y), X, y


@pytest.mark.parametrize("budget", [1, 4, 8])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.slow
def test_the_budget_is_hard(budget, n_classes):
    model = BoostedGPClassifier(max_instructions=budget, n_runs=2, max_rounds=6, random_state=0)
    assert budget / 2 <= model.fit(*mixed(1500, n_classes)).n_instructions_ <= budget


def test_the_front_describes_the_staged_models(fitted):
    model, (X, y) = fitted[0], mixed(4000, len(fitted[0].classes_), seed=1)
    front, staged = model.front_, list(model.staged_predict_proba(X))
    assert front["n_instructions"][[0, -1]].tolist() == [0, model.n_instructions_]
    assert (np.diff(front["n_instructions"]) > 0).all()
    np.testing.assert_allclose(front["log_loss"], [log_loss(y, p) for p in staged], atol=0.06)
    np.testing.assert_allclose(
        front["error"], [np.mean(p != y) for p in model.staged_predict(X)], atol=0.04
    )
    np.testing.assert_array_equal(staged[-1], model.predict_proba(X))


def test_moving_to_a_smaller_model(fitted):
    model, X, _ = fitted
    before, small = model.predict_proba(X), model.pruned(10)
    assert 4 < small.n_instructions_ == small.front_["n_instructions"][-1] <= 10
    stage = list(model.staged_predict_proba(X))[len(small.front_["error"]) - 1]
    np.testing.assert_array_equal(small.predict_proba(X), stage)
    np.testing.assert_array_equal(model.predict_proba(X), before)
    assert np.count_nonzero(model.pruned(1).feature_importances_) == 1


def test_transform_gives_the_terms_of_the_score(fitted):
    model, X, _ = fitted
    terms = model.pruned(300).set_output(transform="pandas").transform(X)
    assert list(terms.columns[:2]) == ["term_1", "term_2"]
    design, scores = (
        np.column_stack([terms, np.ones(len(X))]),
        model.pruned(300).decision_function(X),
    )
    np.testing.assert_allclose(design @ np.linalg.lstsq(design, scores)[0], scores, atol=1e-6)


def test_terms_are_features_for_another_model():
    X = np.random.default_rng(0).normal(size=(2000, 4))
    y = X[:, 0] * X[:, 1] > 0
    pipeline = make_pipeline(BoostedGPClassifier(random_state=0), LogisticRegression())
    assert pipeline.fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.93


@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
def test_given_validation_rows_decide_when_to_stop():
    (X, y), (X_val, y_val) = linear(), linear(seed=1)
    model = BoostedGPClassifier(random_state=0)
    assert model.fit(X, y, X_val=X_val, y_val=y_val).front_["error"][-1] == pytest.approx(
        1 - model.score(X_val, y_val)
    )
    with pytest.raises(ValueError, match="not like the training rows"):
        model.fit(X, y, X_val=X_val, y_val=1 - y_val)
    with pytest.raises(ValueError, match="together"):
        model.fit(X, y, X_val=X_val)
    with pytest.raises(ValueError, match="not among the classes"):
        model.fit(X, y, X_val=X_val, y_val=y_val + 5)
    with pytest.raises(ValueError, match="y_val must have rows of every class"):
        model.fit(X, y, X_val=X_val, y_val=0 * y_val)


@pytest.mark.parametrize(
    "functions", [["add"], ["gate"], ["mul", "div"], ["hinge", "min", "max", "abs"]]
)
@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
def test_only_the_function_set_is_used(functions):
    model = BoostedGPClassifier(function_set=functions, max_rounds=4, random_state=0).fit(*linear())
    used = {
        i.op for program in model._state.model.functions[0].programs for i in program.instructions
    }
    assert used and used <= {Op.LOAD, *opcodes(functions)}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_small_noisy_data_is_not_overfitted(seed):
    X, y = make_classification(3300, 40, n_informative=4, flip_y=0.3, random_state=seed)
    models = BoostedGPClassifier(random_state=0), HistGradientBoostingClassifier()
    ours, theirs = (
        log_loss(y[300:], m.fit(X[:300], y[:300]).predict_proba(X[300:])) for m in models
    )
    assert ours < min(theirs, np.log(2))


def test_classes_share_their_terms_which_count_once():
    X, y = mixed(2000, 3)
    model = BoostedGPClassifier(max_instructions=8, random_state=0).fit(X, y)
    first, *others = model._state.model.functions
    assert all(function.programs == first.programs for function in others)
    assert model.n_instructions_ == sum(map(len, first.programs))
    weights = np.array([function.weights for function in (first, *others)])
    intercepts = [function.intercept for function in (first, *others)]
    np.testing.assert_allclose(
        model.transform(X) @ weights.T + intercepts, model.decision_function(X)
    )
    assert model.score(*mixed(2000, 3, seed=1)) > 0.82
    assert model.runs_["class_index"].tolist() == [0, 1, 2]
