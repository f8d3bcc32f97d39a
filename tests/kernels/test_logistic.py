"""The passes of logistic regression, against NumPy in double precision."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from skdssgp._kernels.layout import Regression
from skdssgp._kernels.logistic import CHUNK, penalised_loss, quadratic_model
from tests.problems import seeds


@given(seeds, st.integers(1, 9), st.sampled_from([64, CHUNK, 2 * CHUNK + 192]))
def test_the_loss_and_its_quadratic_model(seed, n_terms, n_rows):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(n_terms, n_rows)).astype(np.float32)
    offsets, draws, weights = rng.random((3, n_rows), np.float32)
    y, (coefficients, ridges) = draws.round(), rng.random((2, n_terms))
    room = *np.empty((2, n_rows), np.float32), np.empty((2, CHUNK), np.float32)
    rows, matrix = Regression(offsets, y, weights, *room), np.zeros((n_terms, n_terms + 1))
    loss = penalised_loss(rows, design, coefficients, ridges)
    quadratic_model(rows, design, coefficients, ridges, matrix)

    logits = offsets + coefficients @ design
    p = expit(logits)
    expected = weights @ (np.logaddexp(0, logits) - y * logits) + ridges @ coefficients**2 / 2
    hessian = design * (weights * p * (1 - p)) @ design.T + np.diag(ridges)
    gradient = design @ (weights * (p - y)) + ridges * coefficients
    assert loss == pytest.approx(expected, rel=1e-5)
    bordered = np.column_stack([hessian, hessian @ coefficients - gradient])
    np.testing.assert_allclose(matrix, bordered, rtol=1e-4, atol=1e-5 * n_rows)
