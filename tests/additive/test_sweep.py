"""Plain tables with one ordinary quirk each, on which no fit may be far behind the true model."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, mean_poisson_deviance, mean_squared_error
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, DSSGPClassifier, ScorecardClassifier

pytestmark = pytest.mark.filterwarnings("ignore:Rare categories count as unseen")

N_ROWS = 600
# For each model: the mean of a score, a draw with that mean, and the loss.
TASKS = {
    "boosted": (BoostedGPClassifier(), expit, lambda rng, p: rng.random(len(p)) < p, log_loss),
    "dss": (DSSGPClassifier(), expit, lambda rng, p: rng.random(len(p)) < p, log_loss),
    "line": (BoostedGPRegressor(), np.array, lambda rng, m: rng.normal(m, 0.5), mean_squared_error),
    "counts": (
        BoostedGPRegressor(loss="poisson"),
        lambda score: np.exp(1 + score / 2),
        lambda rng, mean: rng.poisson(mean),
        mean_poisson_deviance,
    ),
}


@pytest.mark.parametrize("quirk", ["none", "wild rows", "flag", "survey", "names"])
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("seed", range(2))
def test_no_fit_is_wrecked(seed, task, quirk):
    model, mean_of, draw, loss = TASKS[task]
    rng = np.random.default_rng([seed, len(quirk)])
    X = pd.DataFrame(rng.normal(size=(N_ROWS + 4000, 3)), columns=["a", "b", "noise"])
    X = X.round() if quirk == "survey" else X
    X["flag"] = (np.arange(len(X)) % 20 == 0) & (quirk == "flag")
    means = mean_of((0.9 * X.a - 0.6 * X.b + 4 * X.flag - 1).to_numpy())
    y = draw(rng, means) * 1.0
    weights = rng.integers(200, 900, N_ROWS) if quirk == "survey" else None
    if quirk == "wild rows" and loss is log_loss:
        X.loc[:1, "a"] = -40, 70
    elif quirk == "wild rows":
        y[:2] = y.mean() + np.array([30, 45]) * y.std()
    elif quirk == "names":
        X["name"] = [f"person {k // 2}" for k in range(len(X))]

    model.set_params(random_state=seed).fit(X[:N_ROWS], y[:N_ROWS], sample_weight=weights)
    new = X[N_ROWS:]
    predicted = model.predict_proba(new)[:, 1] if loss is log_loss else model.predict(new)
    # The total of the predictions still matches that of the targets, wild ones too.
    allowed = 1.25 if quirk == "wild rows" else 1.1
    assert loss(y[N_ROWS:], predicted) < allowed * loss(y[N_ROWS:], means[N_ROWS:])


@pytest.mark.parametrize("kind", [BoostedGPClassifier, DSSGPClassifier, ScorecardClassifier])
def test_a_flag_that_all_but_decides_the_class_keeps_its_risk(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": rng.normal(size=5000), "arrears": np.arange(5000) < 80})
    y = np.where(X.arrears, np.arange(5000) >= 5, rng.random(5000) < expit(-3 - X.income / 3))
    model = kind() if kind is ScorecardClassifier else kind(random_state=0)
    assert model.fit(X, y).predict_proba(X[:80])[:, 1].mean() > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_a_sum_of_columns_comes_out_as_that(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(500, 3))
    model = BoostedGPRegressor(random_state=0).fit(X, rng.normal(X[:, 0] + X[:, 1], 0.3))
    assert set(model.terms_["n_instructions"]) == {1} and "max" not in str(model.terms_["text"])


@pytest.mark.parametrize("transformer", [StandardScaler(), MinMaxScaler()])
@pytest.mark.parametrize("unit", [1e-3, 20, 1e4])
def test_validation_targets_in_other_units_are_refused(transformer, unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 2))
    y = unit * rng.normal(X[:, 0] + X[:, 1] ** 2, 0.3)
    model = TransformedTargetRegressor(BoostedGPRegressor(random_state=0), transformer=transformer)
    with pytest.raises(ValueError, match="never transforms y_val"):
        model.fit(X[:500], y[:500], X_val=X[500:], y_val=y[500:])


def test_a_law_may_be_validated_beyond_its_training_rows():
    X = np.linspace(1, 10, 400)[:, None]
    model = BoostedGPRegressor(clip=False, random_state=0)
    model.fit(X, 3 * X[:, 0], X_val=X + 30, y_val=3 * X[:, 0] + 90)
    np.testing.assert_allclose(model.predict([[50]]), 150, rtol=0.01)


@pytest.mark.parametrize("degree", [2, 3])
def test_given_powers_of_a_year_are_fitted_as_by_least_squares(degree):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": rng.integers(1995, 2025, 300)})
    y = rng.normal((X.year - 2012.0) ** degree / 10)
    terms = [f"year**{power}" for power in range(1, degree + 1)]
    model = BoostedGPRegressor(terms=terms, max_rounds=0).fit(X, y)
    expected = np.polynomial.Polynomial.fit(X.year, y, degree)(X.year.to_numpy())
    np.testing.assert_allclose(model.predict(X), expected, atol=0.05)


def test_given_terms_are_shrunk_only_if_they_separate_the_classes():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=80), "b": rng.normal(size=80)})
    y = 2 * X.a + rng.logistic(size=80) > 0
    model = BoostedGPClassifier(terms=["a", "b"], max_rounds=0)
    expected = LogisticRegression(C=np.inf).fit(X, y).coef_[0]
    np.testing.assert_allclose(model.fit(X, y).terms_["weight"], expected, atol=0.05)
    model.set_params(terms=["a", "b > 1"]).fit(X, y | (X.b > 1))
    assert 0 < model.terms_["weight"][1] < 6
