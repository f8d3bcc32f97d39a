"""Samples of rows, and folds."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skdssgp._utils.sampling import sample_proportionally, subsample_indices


def test_rows_are_drawn_with_the_chances_that_weight_them():
    rng, sizes, totals = np.random.default_rng(0), np.arange(50.0) ** 2, np.zeros(50)
    for _ in range(20_000):
        rows, chances = sample_proportionally(sizes, 20, rng)
        totals[rows] += 1 / chances
    np.testing.assert_allclose(totals / 20_000, 1, atol=0.1)


@given(st.integers(0, 5000), st.integers(1, 5000))
def test_a_subsample_has_its_size_and_no_repeats(n_rows, size):
    rows = subsample_indices(n_rows, size)
    assert len(rows) == min(n_rows, size) and (np.diff(rows) > 0).all()
    assert set(rows) <= set(range(n_rows))
