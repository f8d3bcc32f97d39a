"""Effects far beyond the usual size, which the ridge and the guard on heavy tails must let in."""

import numpy as np
from scipy.special import expit

from skdssgp import BoostedGPClassifier, BoostedGPRegressor


def test_a_decisive_flag_beside_an_interaction_is_hardly_shrunk():
    shortfalls = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(3000, 6))
        is_flagged = np.arange(3000) % 50 == 0
        X[:, 5] = is_flagged
        ordinary = expit(0.7 * X[:, 0] * X[:, 1] + 0.5 * X[:, 2] - 3)
        y = rng.random(3000) < np.where(is_flagged, 0.93, ordinary)
        model = BoostedGPClassifier(random_state=seed).fit(X, y)
        risks = model.predict_proba(X[is_flagged])[:, 1]
        shortfalls.append(y[is_flagged].mean() - risks.mean())
    assert np.mean(shortfalls) < 0.075


def test_a_line_in_a_heavy_tailed_column_stays_a_line():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    X[:, 0] = np.exp(2 * X[:, 0])
    y = X[:, 0] + 3 * np.sin(2 * X[:, 1]) + 5 * rng.normal(size=3000)
    model = BoostedGPRegressor(random_state=0).fit(X, y)
    rows = np.zeros((7, 4))
    rows[:, 0] = np.linspace(0.3, 0.9, 7) * X[:, 0].max()
    np.testing.assert_allclose(np.diff(model.predict(rows)), np.diff(rows[:, 0]), rtol=0.15)
