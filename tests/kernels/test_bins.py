"""Sorting values into bins, against NumPy's search."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skdssgp._kernels.bins import N_EDGES, find_bins, sum_in_bins
from tests.problems import seeds


def values_and_edges(rng, n_edges, room):
    values = rng.integers(300, size=(2, 200)).astype(np.float32)
    edges = np.full((2, room), np.inf, np.float32)
    edges[:, :n_edges] = np.sort(rng.choice(300, n_edges, replace=False))
    return values, edges, edges[0].searchsorted(values)


@given(seeds, st.integers(1, 255))
def test_a_value_is_in_the_bin_of_the_cuts_that_it_exceeds(seed, n_cuts):
    values, cuts, expected = values_and_edges(np.random.default_rng(seed), n_cuts, 256)
    bins, (counts, sums) = np.empty(values.shape, np.uint8), np.zeros((2, 2, 256))
    find_bins(values, cuts, cuts[:, 15::16].copy(), bins, counts, sums)
    np.testing.assert_array_equal(bins, expected)
    np.testing.assert_array_equal(counts[1], np.bincount(expected[1], None, 256))
    np.testing.assert_array_equal(sums[1], np.bincount(expected[1], values[1], 256))


@given(seeds, st.integers(1, N_EDGES))
def test_sums_in_bins(seed, n_edges):
    rng = np.random.default_rng(seed)
    values, edges, bins = values_and_edges(rng, n_edges, N_EDGES)
    addends, sums = rng.normal(size=(200, 3)), np.zeros((2, n_edges + 1, 3))
    sum_in_bins(values, edges, addends, sums)
    np.testing.assert_allclose(sums[1, :, 2], np.bincount(bins[1], addends[:, 2], n_edges + 1))
