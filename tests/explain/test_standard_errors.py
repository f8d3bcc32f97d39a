"""Standard errors, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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
            clusters = {"groups": np.arange(500) if labels is None else labels}
            robust = reference.fit(tol=1e-13, cov_type="cluster", cov_kwds=clusters)
            expected = reference.fit(tol=1e-13) if own is None and labels is None else robust
            result = standard_errors(model, X, y, own, labels)
            assert [*result] == ["text", "weight", "standard_error"]
            assert result["text"] == model.terms_["text"]
            np.testing.assert_allclose(result["weight"], [1, *expected.params[1:]], rtol=1e-5)
            # The sandwich takes over where the rows show the family's errors to be too small.
            errors = result["standard_error"][1:]
            is_robust = np.isclose(errors, robust.bse[1:], rtol=1e-5) & (errors > expected.bse[1:])
            np.testing.assert_allclose(errors[~is_robust], expected.bse[1:][~is_robust], rtol=1e-5)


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
    with pytest.warns(UserWarning, match="those of 'age > 75'\\."):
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


@pytest.mark.parametrize("is_discrete", [False, True])
def test_the_rows_that_chose_the_terms_are_refused(is_discrete):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 4))
    X = X.round() if is_discrete else X
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.logistic(size=6000) > 0
    model = make_pipeline(StandardScaler(), BoostedGPClassifier(random_state=0))
    model.fit(X[:1000], y[:1000])
    pruned = make_pipeline(model[0], model[1].pruned(3))
    for own, rows in (model, slice(999, None, -1)), (model, slice(1100)), (pruned, slice(1000)):
        with pytest.raises(ValueError, match="Pass rows that the fit has not seen"):
            standard_errors(own, X[rows], y[rows])
    for start in range(1000, 6000, 1000):
        assert standard_errors(pruned, X[start:][:1000], y[start:][:1000])["standard_error"].all()


@pytest.mark.parametrize("quirk", ["overdispersed", "large weights", "uneven noise"])
def test_the_default_errors_cover_the_true_weight(quirk):
    def draw(seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=600)
        if quirk == "uneven noise":
            return pd.DataFrame({"x": x, "y": rng.normal(0.3 * x, np.abs(x)), "w": 1})
        shock = rng.gamma(0.5, 2, 600) if quirk == "overdispersed" else 1
        weights = rng.integers(500, 5000, 600) if quirk == "large weights" else 1
        return pd.DataFrame({"x": x, "y": rng.poisson(shock * np.exp(1 + 0.3 * x)), "w": weights})

    loss = "squared_error" if quirk == "uneven noise" else "poisson"
    model = BoostedGPRegressor(loss=loss, terms=["x"], max_rounds=0, clip=False).fit(draw(0), "y")
    results = pd.concat(pd.DataFrame(standard_errors(model, draw(s), "y", "w")) for s in range(100))
    assert 0.88 <= np.mean(abs(results.weight - 0.3) < 1.96 * results.standard_error) < 1


def test_counts_give_the_errors_of_their_rows():
    table = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [90, 10, 30, 70]})
    model = BoostedGPClassifier(terms=["x"], max_rounds=0).fit(table, "y", "n")
    result = standard_errors(model, table, "y", "n")
    assert result["standard_error"] == pytest.approx(np.sqrt((1 / table.n).sum()))
