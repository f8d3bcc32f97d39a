"""The inverse Hessian and the stepwise search under it, against direct solutions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skdssgp._glm.hessian import InverseHessian, Rule
from skdssgp._utils.threads import using_threads
from tests.problems import design_of, mixed_outputs, seeds

N_ROWS = 320


def problem(rng, n_outputs, n_terms, n_rows=N_ROWS):
    """A design matrix, the rows' Hessians, the ridges, and each output's penalised Hessian."""
    design = design_of(mixed_outputs(rng, n_terms - 1, n_rows))
    hessians, ridges = rng.random((n_outputs, n_rows), np.float32), rng.random(n_terms)
    hessians[rng.random(hessians.shape) < 0.2] = 0
    matrices = (design.dense().astype(float) * hessians[:, None]) @ design.dense().T + np.diag(
        ridges
    )
    return design, hessians, ridges, matrices


def inverse_of(design, hessians, ridges, max_rows=N_ROWS):
    derivatives, rng = (0 * hessians, hessians), np.random.default_rng(0)
    return InverseHessian.of(design.matrix, ridges, derivatives, None, max_rows, rng)


@given(seeds, st.integers(1, 2), st.sampled_from([1, 2, 33, 70, 97, 200]))
def test_the_inverse_is_numpys(seed, n_outputs, n_terms):
    rng, n_rows = np.random.default_rng(seed), 1600
    design, hessians, ridges, matrices = problem(rng, n_outputs, n_terms, n_rows)
    swept = inverse_of(design, hessians, ridges, n_rows).swept
    np.testing.assert_allclose(-swept @ matrices, [np.eye(n_terms)] * n_outputs, atol=1e-3)


def test_a_sample_of_the_rows_gives_nearly_the_same():
    design, hessians, ridges, matrices = problem(np.random.default_rng(0), 1, 5, 16_384)
    sampled = inverse_of(design, hessians, ridges, max_rows=4096)
    assert np.count_nonzero(sampled.sampled_hessians) < 4100
    np.testing.assert_allclose(-sampled.swept @ matrices, [np.eye(5)], atol=0.1)


def test_only_a_ridge_that_matters_calls_for_a_new_inverse():
    design, hessians, ridges, _ = problem(np.random.default_rng(0), 1, 5)
    inverse = inverse_of(design, hessians, ridges)
    assert inverse.suits(3 * ridges) and not inverse.suits(ridges + 1000)


@given(
    seeds,
    st.integers(1, 3),
    st.integers(1, 12),
    st.integers(0, 8),
    st.sampled_from([0.0, 0.3]),
    st.integers(1, 20),
)
def test_selection_equals_a_plain_greedy_search(seed, n_outputs, n_old, n_added, min_gain, budget):
    rng, n_terms = np.random.default_rng(seed), 12
    design, hessians, ridges, matrices = problem(rng, n_outputs, n_terms)
    pulls, lengths = 20 * rng.normal(size=(n_outputs, n_terms)), rng.integers(1, 4, n_terms) * 1.0
    lengths[0], signs = 0, rng.integers(-1, 2, n_terms) * float(n_outputs == 1)

    def solution(terms):
        return np.linalg.solve(matrices[:, terms][:, :, terms], pulls[:, terms, None])[..., 0]

    def least_objective(terms):
        return -np.vdot(pulls[:, terms], solution(terms)) / 2

    def value(term, terms):
        """The gain of a term over its cost, beside the others."""
        both = [*set(terms) - {term}, term]
        gain = least_objective(both[:-1]) - least_objective(both)
        return gain / (1 + lengths[term]) * (-1 if signs[term] * solution(both)[0, -1] < 0 else 1)

    chosen = [*range(n_old)]
    for _ in range(n_added):
        fitting = [t for t in range(n_terms) if t not in chosen and lengths[t] <= budget]
        paying = [t for t in fitting if value(t, chosen) > min_gain]
        chosen += [max(paying, key=lambda t: value(t, chosen))] if paying else []
    while chosen[1:]:
        worst = min(chosen[1:], key=lambda t: value(t, chosen))
        if value(worst, chosen) > min_gain and lengths[chosen].sum() <= budget:
            break
        chosen.remove(worst)

    start = rng.normal(0, 0.1, (n_outputs, n_terms)) * (np.arange(n_terms) < n_old)
    gradients = (matrices @ start[:, :, None])[..., 0] - pulls
    at_start = np.vdot(start, gradients - pulls) / 2
    rule = Rule(lengths, 1 + lengths, signs, n_added, min_gain, budget)
    old = inverse_of(design.restricted(np.arange(n_old)), hessians, ridges[:n_old])
    places, weights, rise, new = old.choose(design.matrix, ridges, start, gradients, rule)
    assert sorted(places) == sorted(chosen)
    assert all(place == k or place >= len(places) for k, place in enumerate(places))
    np.testing.assert_allclose(weights, solution(places), rtol=1e-3, atol=1e-4)
    assert rise == pytest.approx(least_objective(places) - at_start, rel=1e-3, abs=1e-3)
    inverses = np.linalg.inv(matrices[:, places][:, :, places])
    kept = slice(len(places))
    np.testing.assert_allclose(-new.swept[:, kept, kept], inverses, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("n_threads", [1, 3])
def test_many_rows_are_summed_in_parts(n_threads):
    design, hessians, ridges, matrices = problem(np.random.default_rng(0), 2, 20, 40_000 - 64)
    with using_threads(n_threads):
        swept = inverse_of(design, hessians, ridges, max_rows=40_000).swept
    np.testing.assert_allclose(-swept @ matrices, [np.eye(20)] * 2, atol=1e-3)
    assert np.array_equal(swept, inverse_of(design, hessians, ridges, max_rows=40_000).swept)
