"""Standard errors, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from skdssgp import BoostedGPClassifier, BoostedGPRegressor
from skdssgp.explain import standard_errors
from tests.helpers import mixed

pytestmark = pytest.mark.filterwarnings("ignore:cov_type not fully supported")
TERMS = ["age", "log(income)", "colour == 'red'", "member * (age > 40)"]
LOG = sm.families.links.Log()
FAMILIES = {
    "log_loss": sm.families.Binomial(),
    "squared_error": sm.families.Gaussian(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(LOG),
    "tweedie": sm.families.Tweedie(LOG, var_power=1.5),
}


def clustered(loss, seed):
    """Rows in groups of five, which share some of their noise."""
    rng, X = np.random.default_rng(seed), mixed(500, seed=seed)[0]
    X["years"], groups = rng.uniform(0.2, 2, 500), np.arange(500) // 5
    score = (X.age.to_numpy() - 50) / 30 + rng.normal(size=100)[groups] / 2 + np.log(X.years)
    targets = {
        "log_loss": score + rng.logistic(size=500) > 0,
        "squared_error": 1e6 + 100 * (score + rng.normal(size=500)),
        "poisson": rng.poisson(np.exp(score)),
        "gamma": rng.gamma(2, 1000 * np.exp(score)),
        "tweedie": rng.gamma(rng.poisson(np.exp(score)), 500),
    }
    return X, np.asarray(targets[loss], float), groups


def given_terms(loss, terms=TERMS, **parameters):
    if loss == "log_loss":
        return BoostedGPClassifier(terms=terms, max_rounds=0, **parameters)
    return BoostedGPRegressor(loss=loss, power=1.5, terms=terms, max_rounds=0, **parameters)


@pytest.mark.parametrize("loss", FAMILIES)
def test_weights_and_errors_are_those_of_statsmodels(loss):
    model = given_terms(loss, offset="log(years)").fit(*clustered(loss, 0)[:2])
    (X, y, groups), weights = clustered(loss, 1), np.random.default_rng(0).uniform(0.5, 3, 500)
    offset, *terms = model.transform(X).T
    design = sm.add_constant(np.transpose(terms))
    for own in None, weights:
        reference = sm.GLM(y, design, FAMILIES[loss], offset=offset, var_weights=own)
        for labels in None, groups:
            options = (
                {} if labels is None else {"cov_type": "cluster", "cov_kwds": {"groups": labels}}
            )
            expected = reference.fit(tol=1e-13, **options)
            result = standard_errors(model, X, y, own, labels)
            assert [*result] == ["text", "weight", "standard_error"]
            assert result["text"] == model.terms_["text"]
            np.testing.assert_allclose(result["weight"], [1, *expected.params[1:]], rtol=1e-5)
            np.testing.assert_allclose(result["standard_error"], [0, *expected.bse[1:]], rtol=1e-5)


@pytest.mark.parametrize("is_clustered", [False, True])
def test_more_classes_are_taken_against_the_first(is_clustered):
    (X, _, groups), y = clustered("gamma", 0), np.random.default_rng(0).integers(3, size=500)
    y[X.age > 75] = np.resize([0, 1, 2, 2, 2], sum(X.age > 75))
    model = given_terms("log_loss").fit(X, y)
    options = {"cov_type": "cluster", "cov_kwds": {"groups": groups}} if is_clustered else {}
    expected = sm.MNLogit(y, sm.add_constant(model.transform(X))).fit(disp=0, **options)
    result = standard_errors(model, X, y, groups=groups if is_clustered else None)
    for name, values in {"weight": expected.params, "standard_error": expected.bse}.items():
        np.testing.assert_allclose(result[name], np.insert(values[1:], 0, 0, axis=1), rtol=1e-5)


def test_redundant_terms_and_rows_without_weight_change_nothing():
    X, y, groups = clustered("log_loss", 0)
    model = given_terms("log_loss", ["age > 40", "age <= 40", "age > 75", "income"]).fit(X, y)
    kept = (X.age <= 75).to_numpy()
    result = pd.DataFrame(standard_errors(model, X, y, 1.0 * kept, groups))
    plain = given_terms("log_loss", ["age > 40", "income"]).fit(X, y)
    expected = pd.DataFrame(standard_errors(plain, X[kept], y[kept], groups=groups[kept]))
    pd.testing.assert_frame_equal(result.dropna(ignore_index=True), expected)


def test_a_term_that_separates_the_classes_is_named():
    X, y, _ = clustered("log_loss", 0)
    y[X.age > 75] = 1
    model = given_terms("log_loss", ["age", "age > 75", "member"]).fit(X, y)
    with pytest.warns(UserWarning, match="such as that of 'age > 75'"):
        errors = standard_errors(model, X, y)["standard_error"]
    assert errors[1] > 100 > 1 > errors[2]


def test_what_has_no_errors_is_named():
    X, y, _ = clustered("gamma", 0)
    with pytest.raises(ValueError, match="loss='absolute_error'"):
        standard_errors(given_terms("absolute_error").fit(X, y), X, y)
    model = given_terms("gamma").fit(X, y)
    with pytest.raises(ValueError, match="too few"):
        standard_errors(model, X[:3], y[:3])
    with pytest.raises(ValueError, match="non-negative"):
        standard_errors(model, X, -y)
    with pytest.raises(ValueError, match="groups must have shape"):
        standard_errors(model, X, y, groups=[1, 2])
    with pytest.raises(ValueError, match="none of True"):
        standard_errors(given_terms("log_loss").fit(X, y > 2000), X, y < 0)
