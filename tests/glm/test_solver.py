"""The solver against scikit-learn's generalised linear models, and what each of its steps keeps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import linear_model

from skdssgp._glm.design import Candidates
from skdssgp._glm.hessian import term_capacity
from skdssgp._glm.losses.log_loss import LogLoss, SoftmaxLoss
from skdssgp._glm.losses.regression import PinballLoss, SquaredError, TweedieLoss
from skdssgp._glm.penalty import Limit, Penalty, TermTraits
from skdssgp._glm.solver import StepwiseGLM
from skdssgp._utils import memory
from tests.problems import mixed_outputs, rows_of, seeds

NO_LIMIT = Limit(1000)
N_CLASSES = {"logit": 2, "softmax": 5, "many classes": 14}


def candidates(X, sign=0, first=0):
    outputs = np.array(X.T, np.float32, order="C")
    return Candidates.of(
        [*range(first, first + len(outputs))], outputs, [TermTraits(1, 1, sign)] * len(outputs)
    )


def model(rows, X, penalty, sign=0):
    weights = np.pad(rows.baseline[:, None], ((0, 0), (0, X.shape[1])))
    return StepwiseGLM(rows, penalty, candidates(X, sign), weights, np.random.default_rng(0))


def case(name, X, rng, ridge=0.0, total_weight=1.0):
    """A target, its loss, and scikit-learn's model with the same ridge."""
    score, n, alpha = X @ rng.normal(0, 0.4, X.shape[1]), len(X), ridge / total_weight
    if k := N_CLASSES.get(name):
        y = (X @ rng.normal(size=(X.shape[1], k)) + rng.gumbel(size=(n, k))).argmax(axis=1)
        peer = linear_model.LogisticRegression(C=1 / (ridge + 1e-9), tol=1e-8, max_iter=1000)
        return y, LogLoss() if k == 2 else SoftmaxLoss(range(k)), peer
    if name == "squared":
        return score + rng.normal(size=n), SquaredError(0, 1), linear_model.Ridge(ridge)
    if name in ("median", "quantile"):
        q = 0.5 if name == "median" else 0.9
        peer = linear_model.QuantileRegressor(quantile=q, alpha=0)
        return score + rng.normal(size=n), PinballLoss(0, 1, q), peer
    power = {"poisson": 1, "tweedie": 1.4, "gamma": 2}[name]
    y = rng.gamma(rng.poisson(np.exp(score)) + 2 * (power == 2))
    y /= y.mean()
    peer = linear_model.TweedieRegressor(power=power, alpha=alpha, link="log", tol=1e-9)
    return y, TweedieLoss(power, y, None, None), peer


SMOOTH = ["logit", "softmax", "squared", "poisson", "tweedie", "gamma"]


@pytest.mark.parametrize("name", [*SMOOTH, "median", "quantile"])
def test_the_weights_are_those_of_scikit_learn(name):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(1024, 4)), rng.uniform(0.5, 1.5, 1024)
    X = (X - X.mean(axis=0)) / np.sqrt(np.cov(X.T, aweights=weights, bias=True).diagonal())
    ridge = 50.0 * (name in SMOOTH)
    y, loss, peer = case(name, X, rng, ridge, weights.sum())
    glm = model(rows_of(loss, y, weights), X, Penalty(0, ridge))
    for _ in range(4):
        glm.select(None, 0, NO_LIMIT)
    peer.fit(X, y, weights)
    tolerance = 0.005 if name in SMOOTH else 0.04
    # What all classes share changes no probability.
    found = glm.weights - (name == "softmax") * glm.weights.mean(axis=0)
    np.testing.assert_allclose(found[:, 1:], np.atleast_2d(peer.coef_), atol=tolerance)
    np.testing.assert_allclose(found[:, 0], peer.intercept_, atol=2 * tolerance)


@pytest.mark.parametrize("name", [*N_CLASSES, "squared"])
def test_the_scores_of_sparse_and_dense_terms_are_their_weighted_sum(name):
    rng = np.random.default_rng(0)
    X = mixed_outputs(rng, 12, 640).T
    y, loss, _ = case(name, X / 3, rng)
    glm = model(rows_of(loss, y), X, Penalty(0, 1))
    glm.refit()
    assert np.abs(glm.weights[:, 1:]).max() > 0.05
    expected = glm.weights[:, :1] + glm.weights[:, 1:] @ X.T
    np.testing.assert_allclose(glm.scores, expected, atol=1e-4)


def test_an_offset_is_a_term_whose_weight_is_one():
    rng = np.random.default_rng(0)
    X, exposure = rng.normal(size=(2048, 2)), rng.uniform(0.1, 5, 2048)
    y = rng.poisson(exposure * np.exp(X[:, 0] / 2)).astype(float)
    loss = TweedieLoss(1, y, np.log(exposure), None)
    glm = model(rows_of(loss, y, offsets=np.log(exposure)), X, Penalty(0, 0))
    for _ in range(2):
        glm.select(None, 0, NO_LIMIT)
    peer = linear_model.PoissonRegressor(alpha=0, tol=1e-9).fit(X, y / exposure, exposure)
    expected = [[peer.intercept_, *peer.coef_]]
    np.testing.assert_allclose(loss.unscaled(glm.weights), expected, atol=1e-3)


@pytest.mark.parametrize("name", [*SMOOTH, "quantile"])
@given(seeds, st.sampled_from([1e-3, 1.0]), st.sampled_from([0.01, 2.0]))
def test_no_selection_raises_the_penalised_loss(name, seed, ridge, price):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(2, size=(128, 12)).clip(-6, 6) * (rng.random((128, 12)) < rng.random(12))
    y, loss, _ = case(name, X, rng)
    X[:, 0] = y == y.max()
    glm, costs = model(rows_of(loss, y), X[:, :0], Penalty(price, ridge)), []
    for first in 0, 4, 8, None:
        costs.append(glm.objective + 2 * price * len(glm.terms))
        if first is not None:
            glm.select(candidates(X[:, first : first + 4], first=first), 3, Limit(5))
    assert (np.diff(costs) <= 1e-5 * costs[0]).all() and len(glm.terms) <= 5
    scores = glm.weights[:, :1] + glm.weights[:, 1:] @ X.T[glm.terms]
    np.testing.assert_allclose(glm.scores, scores, atol=1e-3 * (1 + np.abs(scores).max()))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_term_that_separates_a_class_is_the_last_to_go(n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2048, 4))
    y = (rng.random(2048) < expit(X[:, 1:].sum(axis=1) / 4)) * 1
    X[:, 0] = np.arange(2048) < 600
    y[:600] = n_classes - 1
    loss = LogLoss() if n_classes == 2 else SoftmaxLoss(range(3))
    glm = model(rows_of(loss, y), X, Penalty(0, 1e-3))
    for _ in range(8):
        glm.select(None, 0, NO_LIMIT)
    assert 5 < glm.weights[-1, 1] < 30
    glm.select(None, 0, Limit(1))
    assert glm.terms == [0]


def test_a_step_that_would_overflow_is_shortened():
    x = np.arange(4096) < 4
    y = np.where(x, 1e6, 1.0)
    loss = TweedieLoss(1, y, None, None)
    glm = model(rows_of(loss, y), np.empty((4096, 0)), Penalty(0, 1e-6))
    glm.select(candidates(x[:, None]), 1, NO_LIMIT)
    glm.refit()
    np.testing.assert_allclose(loss.scale * np.exp(glm.scores[0]), y, rtol=0.02)


@given(seeds)
def test_no_step_gives_a_weight_the_wrong_sign(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(256, 1)) + rng.normal(size=(256, 8))
    y = X @ rng.normal(size=8) + rng.logistic(size=256) > 3
    glm = model(rows_of(LogLoss(), y), X, Penalty(0, 0.1), sign=1)
    for _ in range(3):
        glm.select(None, 0, NO_LIMIT)
        assert (glm.weights[0, 1:] >= 0).all()


def test_a_longer_term_must_gain_more_and_the_users_nothing():
    x = np.resize([-1.0, 1.0], 128)
    rows = rows_of(SquaredError(0, 1), x / 4)  # the term gains 4

    def kept(size, penalty):
        glm = model(rows, np.empty((128, 0)), penalty)
        glm.select(Candidates.of([0], x[None], [TermTraits(size, 1)]), 1, NO_LIMIT)
        return bool(glm.terms)

    assert kept(2, Penalty(1.2, 0)) and not kept(3, Penalty(1.2, 0))
    assert kept(1, Penalty(1.2, 0, surcharge=2)) and not kept(2, Penalty(1.2, 0, surcharge=2))
    assert kept(0, Penalty(100, 0))


def test_a_copy_of_a_term_does_not_join_to_dodge_the_ridge():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(256, 1))
    glm = model(rows_of(SquaredError(0, 1), X[:, 0]), X, Penalty(0.1, 100))
    glm.refit()
    glm.select(candidates(np.hstack([X, 1 - 2 * X]), first=1), 2, NO_LIMIT)
    assert list(glm.terms) == [0]


def test_weights_that_overflow_on_new_rows_are_mended():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1024, 1))
    y = rng.poisson(np.exp(X[:, 0] / 2)).astype(float)
    rows = rows_of(TweedieLoss(1, y, None, None), y)
    glm = StepwiseGLM(rows, Penalty(0, 0), candidates(X), np.array([[0.0, 600]]), rng)
    glm.refit()
    assert glm.weights[0, 1] == pytest.approx(0.5, abs=0.1)


def test_many_classes_get_no_more_terms_than_memory_allows(monkeypatch):
    monkeypatch.setattr(memory, "MAX_CELLS", 2**11)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(640, 30))
    y, loss, _ = case("many classes", X, rng)
    glm = model(rows_of(loss, y), X[:, :0], Penalty(0, 1))
    for first in range(0, 30, 6):
        glm.select(candidates(X[:, first : first + 6], first=first), 6, NO_LIMIT)
    assert len(glm.terms) + 1 == term_capacity(14) == 10
