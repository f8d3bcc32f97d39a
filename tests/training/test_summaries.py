"""What a model keeps of its training rows, against NumPy."""

import numpy as np
import pytest

from skdssgp import BoostedGPClassifier
from tests.helpers import linear


@pytest.mark.parametrize("min_support", [1, 2])
@pytest.mark.parametrize("class_weight", [None, {0: 1, 1: 9}])
def test_they_follow_the_sample_weights_and_not_the_class_weights(min_support, class_weight):
    X, y = linear(700, 2)
    weights = np.exp(X[:, 0])
    model = BoostedGPClassifier(
        terms=["x0", "x1 * (x0 > 1)"],
        max_rounds=0,
        min_support=min_support,
        class_weight=class_weight,
    ).fit(X, y, sample_weight=weights)
    stored, terms = model._state.model, model.transform(X)
    _, supports, spreads, means = np.transpose([own[:4] for own in stored.functions[0].summaries])
    np.testing.assert_array_equal(supports, np.count_nonzero(terms, axis=0))
    np.testing.assert_allclose(means, np.average(terms, 0, weights), atol=1e-10)
    np.testing.assert_allclose(spreads**2, np.average((terms - means) ** 2, 0, weights), 2e-3)
    levels = (np.arange(256) + 0.5) / 256
    expected = np.quantile(X, levels, axis=0, weights=weights, method="inverted_cdf")
    np.testing.assert_allclose(stored.quantiles, expected.T, rtol=0.05)


def test_a_sample_of_a_large_table_stands_for_its_weights():
    X, y = linear(40_000, 2, threshold=3)
    weights = np.where(X[:, 1] > 0, 4.0, 1.0)
    model = BoostedGPClassifier(terms=["x0", "x1 > 0"], max_rounds=0, max_samples=4000)
    stored = model.set_params(random_state=0).fit(X, y, sample_weight=weights)._state.model
    means = [summary.mean for summary in stored.functions[0].summaries]
    np.testing.assert_allclose(means, np.average(model.transform(X), 0, weights), atol=0.05)
    assert np.mean(np.array(stored.quantiles[1]) > 0) == pytest.approx(0.8, abs=0.03)
