"""Samples of rows, and folds."""

import numpy as np

from skdssgp._utils.sampling import sample_proportionally


def test_rows_are_drawn_with_the_chances_that_weight_them():
    rng, sizes, totals = np.random.default_rng(0), np.arange(50.0) ** 2, np.zeros(50)
    for _ in range(20_000):
        rows, chances = sample_proportionally(sizes, 20, rng)
        totals[rows] += 1 / chances
    np.testing.assert_allclose(totals / 20_000, 1, atol=0.1)
