"""Drawing rows in proportion to their sizes."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skdssgp._glm.sampling import sample_proportionally


def test_rows_are_drawn_with_the_chances_that_weight_them():
    rng, sizes, totals = np.random.default_rng(0), np.arange(64, dtype="f") ** 2, np.zeros(64)
    for _ in range(20_000):
        rows, chances = sample_proportionally(sizes, 25, rng)
        totals[rows] += 1 / chances
    np.testing.assert_allclose(totals / 20_000, 1, atol=0.1)


@given(st.integers(0, 1000), st.integers(1, 639), st.integers(-30, 30), st.floats(0, 3))
def test_the_chances_follow_the_sizes_at_any_scale(seed, n, exponent, spread):
    rng = np.random.default_rng(seed)
    sizes = rng.lognormal(0, spread, 640)
    expected = sizes + 0.1 * sizes.mean()
    for _ in range(3):
        expected = np.minimum(expected * n / expected.sum(), 1)
    rows, chances = sample_proportionally((sizes * 10.0**exponent).astype("f"), n, rng)
    assert (np.diff(rows) > 0).all() and abs(len(rows) - expected.sum()) < 1.01
    np.testing.assert_allclose(chances, expected[rows], rtol=1e-4)


def test_rows_of_no_size_are_drawn_evenly():
    rows, chances = sample_proportionally(np.zeros(128, "f"), 32, np.random.default_rng(0))
    np.testing.assert_allclose(chances, 1 / 4, rtol=1e-4)
    assert set(np.diff(rows)) == {4}
