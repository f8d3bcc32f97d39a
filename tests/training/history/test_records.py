"""The records of a fit."""

import numpy as np
import pytest

from skdssgp import BalancedBlockGPClassifier, BoostedGPClassifier, DSSGPClassifier
from tests.helpers import linear, quick


@pytest.mark.parametrize("kind", [DSSGPClassifier, BoostedGPClassifier])
def test_mislabelled_rows_are_found_hard(kind):
    X = np.random.default_rng(0).normal(size=(900, 2))
    y, flipped = X[:, 0] > 0, np.flatnonzero(X[:, 0] > 2)[-5:]
    y[flipped] = False
    model = kind(random_state=0).fit(X, y, sample_weight=np.arange(900) >= 100)
    assert len(set(model.hardness_["row"][:10]) & set(flipped)) >= 3


@pytest.mark.parametrize("kind", [DSSGPClassifier, BalancedBlockGPClassifier])
def test_the_recorded_error_is_that_of_the_model(kind):
    X, y = linear(noise=1)
    model = quick(kind, calibrate=False).fit(X, y)
    (error,) = model.runs_["training_error"][model.runs_["kept"]]
    assert error == pytest.approx(1 - model.score(X, y))


def test_hard_rows_are_found_in_every_fold():
    X = np.linspace(-1, 1, 1000)[:, None]
    y, flipped = X[:, 0] > 0, np.arange(0, 300, 10)
    y[flipped] = True
    assert set(BoostedGPClassifier(random_state=0).fit(X, y).hardness_["row"][:40]) >= set(flipped)
