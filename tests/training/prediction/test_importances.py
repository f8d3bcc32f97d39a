"""Permutation importances."""

import numpy as np
import pytest

from skdssgp import BalancedBlockGPClassifier, BoostedGPClassifier, DSSGPClassifier
from tests.helpers import quick


@pytest.mark.parametrize("kind", [BoostedGPClassifier, BalancedBlockGPClassifier])
@pytest.mark.parametrize("seed", range(3))
def test_a_rare_flag_that_decides_the_label(kind, seed):
    X = np.random.default_rng(seed).random((50_000, 3))
    X[:, 1] = X[:, 1] < 0.0002
    assert quick(kind).fit(X, X[:, 1] > 0).feature_importances_[1] > 0.9


def test_importances_match_shuffling_every_row():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 3))
    y = X @ [2, 1, 0.3] + rng.logistic(size=len(X)) > 4
    model, moved = quick(DSSGPClassifier).fit(X, y), []
    for k in range(3):
        shuffled = np.where(np.arange(3) == k, rng.permutation(X), X)
        moved.append(np.abs(model.predict_proba(shuffled) - model.predict_proba(X)).sum())
    np.testing.assert_allclose(model.feature_importances_, moved / np.sum(moved), atol=0.05)
