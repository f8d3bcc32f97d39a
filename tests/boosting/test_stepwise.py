"""The stepwise search against direct solutions."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from skdssgp._boosting.params import LengthPenalty
from skdssgp._boosting.stepwise import StepwiseGLM, TermTraits
from skdssgp._boosting.working_set import WorkingSet
from skdssgp._kernels.stepwise import select_terms
from skdssgp._losses.log_loss import LogLoss, SoftmaxLoss
from tests.problems import problem_of, seeds


@given(seeds, st.integers(1, 3), st.integers(0, 6), st.sampled_from([0.0, 0.02]), st.integers(1, 9))
def test_selection_equals_a_plain_greedy_search(seed, n_outputs, n_added, min_gain, budget):
    rng = np.random.default_rng(seed)
    designs, slopes = rng.normal(size=(n_outputs, 7, 30)), rng.normal(size=(n_outputs, 7))
    hessians, lengths = designs @ designs.swapaxes(1, 2), np.append(0.0, rng.integers(1, 4, 6))
    signs = np.append(0.0, rng.integers(-1, 2, 6)) * (n_outputs == 1)
    hessians[:, 0], hessians[:, :, 0], slopes[:, 0] = 0, 0, 0
    hessians[:, 0, 0] = -1  # the intercept, as if swept already

    def solution(terms):
        return [
            np.linalg.solve(h[np.ix_(terms, terms)], s[terms])
            for h, s in zip(hessians, slopes, strict=True)
        ]

    def value(term, terms):
        """The gain of a term over its cost, beside the others."""
        both = [*set(terms) - {term}, term]
        gains = [
            sum(s[own] @ w for s, w in zip(slopes, solution(own), strict=True)) / 2
            for own in (both, both[:-1])
        ]
        is_wrong = signs[term] * solution(both)[0][-1] < 0
        return (gains[0] - gains[1]) / (1 + lengths[term]) * (-1 if is_wrong else 1)

    chosen = []
    for _ in range(n_added):
        paying = [
            t
            for t in range(1, 7)
            if t not in chosen and lengths[t] <= budget and value(t, chosen) > min_gain
        ]
        chosen += [max(paying, key=lambda t: value(t, chosen))] if paying else []
    while chosen:
        worst = min(chosen, key=lambda t: value(t, chosen))
        if value(worst, chosen) > min_gain and lengths[chosen].sum() <= budget:
            break
        chosen.remove(worst)

    matrices, active = np.dstack([hessians, slopes]), np.arange(7) == 0
    while n_added >= 0:
        n_added = select_terms(
            matrices, active, lengths, 1 + lengths, signs, n_added, min_gain, budget, 2
        )
    assert np.flatnonzero(active).tolist() == [0, *sorted(chosen)]
    np.testing.assert_allclose(matrices[:, chosen, -1], solution(chosen), atol=1e-10)


@pytest.mark.parametrize("n_classes", [2, 3, 12])
def test_the_weights_are_those_of_ridge_logistic_regression(n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4096, 4))
    X /= np.sqrt(np.mean(X**2, axis=0))
    y = (X @ rng.normal(size=(4, n_classes)) + rng.gumbel(size=(4096, n_classes))).argmax(axis=1)
    loss = LogLoss() if n_classes == 2 else SoftmaxLoss(range(n_classes))
    rows = WorkingSet(replace(problem_of(X), y=y), loss, np.arange(4096), np.ones(4096))
    start, outputs = np.zeros((loss.n_outputs, 5)), np.array(X.T, np.float32, order="C")
    glm = StepwiseGLM(
        rows, list("abcd"), outputs, lambda _: TermTraits(1, 1), start, LengthPenalty(0, 50.0), rng
    )
    for _ in range(8):
        glm.select(0, 0, 100)
    expected = LogisticRegression(C=1 / 50, tol=1e-8, max_iter=1000).fit(X, y).coef_
    np.testing.assert_allclose(glm.weights[:, 1:], expected, atol=0.02)


@given(seeds)
def test_no_step_gives_a_weight_the_wrong_sign(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(256, 1)) + rng.normal(size=(256, 8))
    y = X @ rng.normal(size=8) + rng.logistic(size=256) > 3
    rows = WorkingSet(replace(problem_of(X), y=y), LogLoss(), np.arange(256), np.ones(256))
    outputs, rising = np.array(X.T, np.float32, order="C"), lambda _: TermTraits(1, 1, 1)
    glm = StepwiseGLM(rows, range(8), outputs, rising, np.zeros((1, 9)), LengthPenalty(0, 0.1), rng)
    for _ in range(3):
        glm.select(0, 0, 100)
        assert (glm.weights[0, 1:] >= 0).all()
