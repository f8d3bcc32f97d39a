"""The sparse design matrix and its products, against dense arithmetic."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skdssgp._kernels.design import COUNTS, MEANS, SCALES
from tests.problems import design_of, mixed_outputs, plain_candidates, seeds


def outputs_in(design):
    return design.dense()[1:] * design.table[SCALES, 1:, None] + design.table[MEANS, 1:, None]


def test_outputs_are_centred_and_scaled_where_they_are_not_zero():
    x = np.random.default_rng(0).normal(size=128)
    outputs = np.float32([3 * (x > 1), 1000 + 2 * x, 0 * x + 5, 1e30 * x, np.nan * x])
    design = design_of(outputs)
    means, scales = design.table[[MEANS, SCALES], 1:]
    np.testing.assert_allclose(means, [*outputs[:2].mean(axis=1), 0, 0, 0], rtol=1e-6)
    np.testing.assert_allclose(scales, [3, 2 * x.std(), 1, 1, 1], rtol=1e-4)
    np.testing.assert_allclose(outputs_in(design)[:2], outputs[:2], 1e-6, 1e-6)
    assert not design.dense()[3:].any()


def test_a_term_takes_room_only_where_it_differs_from_its_usual_value():
    is_rare = np.arange(6400) % 401 == 7
    design = design_of(np.float32([is_rare, ~is_rare, 5 * is_rare - 0.3, np.arange(6400)]))
    assert design.table[COUNTS, 1:].tolist() == [16, 16, 16, 6400]


@given(seeds, st.sampled_from([64, 320]))
def test_the_terms_that_stay_survive_any_number_of_rounds(seed, n_rows):
    rng = np.random.default_rng(seed)
    expected = np.empty((0, n_rows), np.float32)
    design = design_of(expected)
    for n_new in rng.integers(1, 300, 4):
        outputs = mixed_outputs(rng, n_new, n_rows)
        design = design.extended(plain_candidates(outputs))
        expected = np.vstack([expected, outputs])
        np.testing.assert_allclose(outputs_in(design), expected, 1e-5, 1e-5)
        kept = rng.permutation(len(expected))[: rng.integers(len(expected))]
        design = design.restricted(np.append(0, 1 + kept))
        expected = expected[kept]


@given(seeds, st.sampled_from([1, 2, 13]), st.integers(0, 20))
def test_the_products_with_the_rows_are_numpys(seed, n_outputs, first):
    rng = np.random.default_rng(seed)
    design = design_of(mixed_outputs(rng, 20, 320))
    by_row = rng.normal(size=(n_outputs, 320)).astype(np.float32)
    expected = (by_row @ design.dense().T) * (np.arange(21) >= first)
    np.testing.assert_allclose(design.products(by_row, first), expected, 1e-4, 1e-4)
