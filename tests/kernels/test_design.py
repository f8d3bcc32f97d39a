"""Standardising the outputs of terms."""

import numpy as np

from skdssgp._kernels.design import standardise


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
