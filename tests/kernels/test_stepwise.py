"""The stepwise search against direct solutions."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skdssgp._kernels.stepwise import select_terms, standardise
from tests.problems import seeds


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


def test_outputs_are_centred_and_scaled_where_they_are_not_zero():
    x = np.random.default_rng(0).normal(size=128)
    outputs = np.float32([3 * (x > 1), 1000 + 2 * x, 0 * x + 5, 1e30 * x])
    design, (means, scales) = np.empty_like(outputs), np.empty((2, 4))
    standardise(outputs, np.full(128, 1 / 128, np.float32), design, means, scales)
    np.testing.assert_allclose(means, [*outputs[:2].mean(axis=1), 0, 0], rtol=1e-6)
    np.testing.assert_allclose(scales, [3, 2 * x.std(), 1, 1], rtol=1e-4)
    np.testing.assert_allclose(
        (design * scales[:, None] + means[:, None])[:2], outputs[:2], 1e-6, 1e-6
    )
    assert not design[2:].any()
