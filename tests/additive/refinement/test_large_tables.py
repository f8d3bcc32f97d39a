"""What the boosted estimators learn from all the rows of a large table."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, explain, export, load, save
from skdssgp._additive import refining
from skdssgp._additive.refinement.newton import _solved


def regressor(**parameters):
    return BoostedGPRegressor(**{"random_state": 0, "max_rounds": 6, **parameters})


def classifier(**parameters):
    return BoostedGPClassifier(**{"random_state": 0, "max_rounds": 6, **parameters})


def panel(n_rows=24_000, seed=0):
    """A level and a bent trend for each of 120 countries."""
    rng, (level, slope, bend) = (
        np.random.default_rng(seed),
        np.random.default_rng(9).normal(size=(3, 120)),
    )
    country, year = rng.integers(120, size=n_rows), rng.integers(1980, 2021, n_rows)
    time = (year - 2000) / 20
    X = pd.DataFrame(
        {"country": [f"c{k}" for k in country], "year": year, "x": rng.normal(size=n_rows)}
    )
    return X, level[country] + slope[country] * time + bend[country] * np.abs(time) + X.x.to_numpy()


def noisy(truth, spread=0.5):
    return truth + np.random.default_rng(1).normal(0, spread, len(truth))


def excess(predicted, truth):
    return np.mean((predicted - truth) ** 2)


@pytest.fixture(scope="module")
def trends():
    X, truth = panel()
    return regressor().fit(X, noisy(truth))


def test_each_category_gets_its_own_trend(trends):
    X, truth = panel(seed=1)
    before = trends.pruned(trends.front_["n_instructions"][-2])
    # Three numbers for each country, from rows with a variance of 0.25, cost 0.004.
    assert excess(trends.predict(X), truth) < 0.015 < excess(before.predict(X), truth) / 4
    assert trends.front_["loss"][-1] == pytest.approx(0.26, rel=0.15)


def test_effects_are_ordinary_terms(trends, tmp_path):
    data = panel(300, seed=2)[0].assign(
        country=lambda X: X.country.mask(X.x > 1.5, "new").mask(X.x < -1.5)
    )
    expected, (values, base) = trends.predict(data), explain.contributions(trends, data)
    save(trends, tmp_path / "model.json")
    np.testing.assert_array_equal(load(tmp_path / "model.json").predict(data), expected)
    np.testing.assert_allclose(values.sum(axis=1) + base, expected, atol=1e-9)
    in_sql = duckdb.sql(export.to_sql(trends, dialect="duckdb")).df().prediction
    np.testing.assert_allclose(in_sql, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("parameters", "check"),
    [
        ({"max_instructions": 150}, lambda model: model.n_instructions_ <= 150),
        ({"max_terms": 9}, lambda model: len(model.terms_["text"]) <= 9),
        ({"interaction_cst": "no_interactions"}, lambda m: max(map(len, m.terms_["columns"])) == 1),
        ({"min_support": 210}, lambda model: model.terms_["support"].min() >= 210),
        ({"function_set": ("add", "compare")}, lambda model: "max" not in export.to_text(model)),
        ({"max_rounds": 0, "terms": ["x"]}, lambda model: list(model.terms_["text"]) == ["x"]),
    ],
)
def test_effects_keep_to_the_limits(parameters, check):
    X, truth = panel()
    assert check(regressor(**parameters).fit(X, noisy(truth)))


def test_effects_and_refitted_weights_keep_a_monotone_column_monotone():
    X, truth = panel(40_000)
    model = regressor(monotonic_cst={"year": 1}).fit(X, noisy(truth))
    by_year = np.array([model.predict(X[:500].assign(year=year)) for year in range(1980, 2021)])
    assert np.diff(by_year, axis=0).min() >= -1e-9


def test_a_weight_that_would_change_its_sign_stays():
    hessian, gradient = np.array([[1.0, 0.5], [0.5, 1.0]]), np.array([2.0, -1.0])
    free = np.ones(2, bool)
    np.testing.assert_allclose(_solved(hessian, gradient, free, np.array([9, 0])), [-10 / 3, 8 / 3])
    np.testing.assert_allclose(_solved(hessian, gradient, free, np.array([1, 0])), [0, 1])


def test_categories_that_say_nothing_get_no_effect():
    X, _ = panel()
    y = noisy(X.x.to_numpy())
    # About one fit in ten keeps a category by luck.
    models = [regressor().set_params(random_state=seed).fit(X, y) for seed in range(3)]
    assert np.median([model.n_instructions_ for model in models]) <= 3


def test_effects_that_do_not_hold_on_the_validation_rows_are_left_out():
    (X, truth), (X_val, _) = panel(), panel(2000, seed=1)
    options = {"max_rounds": 1, "population_size": 0}
    model = regressor(**options).fit(X, noisy(truth))
    plain = model.pruned(model.front_["n_instructions"][-2])
    for teacher, has_effects in (model, True), (plain, False):
        fitted = regressor(**options).fit(
            X, noisy(truth), X_val=X_val, y_val=teacher.predict(X_val)
        )
        assert (excess(fitted.predict(X), truth) < 0.05) == has_effects


@pytest.mark.parametrize("task", ["binary", "multiclass", "poisson", "absolute_error"])
def test_effects_pay_under_every_loss(task, monkeypatch):
    (X, truth), (X_new, new), rng = panel(30_000), panel(seed=1), np.random.default_rng(0)
    if task == "binary":
        model, y, expected = classifier(), truth > rng.logistic(size=len(X)), expit(new)
    elif task == "multiclass":
        logits = np.outer(truth, [1, 0, -1]) + rng.gumbel(size=(len(X), 3))
        model, y, expected = (
            classifier(),
            logits.argmax(axis=1),
            softmax(np.outer(new, [1, 0, -1]), 1)[:, 0],
        )
    elif task == "poisson":
        model, y, expected = regressor(loss=task), rng.poisson(np.exp(truth / 2)), np.exp(new / 2)
    else:
        model, y, expected = regressor(loss=task), noisy(truth), new

    def error():
        model.fit(X, y)
        predict = getattr(model, "predict_proba", None)
        return excess(
            predict(X_new)[:, int(task == "binary")] if predict else model.predict(X_new), expected
        )

    refined = error()
    monkeypatch.setattr(refining, "WORKING_SIZE", np.inf)
    assert refined < 0.75 * error()


FLAGS = {
    "one among zeros": (0.0, 1.0),
    "a lower code": (2.0, 1.0),
    "a gap": (None, np.nan),
    "a value among gaps": (np.nan, 7.0),
    "a category": ("usual", "rare"),
}


def with_flag(usual, rare, n_rows=150_000, n_flagged=40):
    rng = np.random.default_rng(0)
    flagged = rng.choice(n_rows, n_flagged, replace=False)
    flag = rng.normal(size=n_rows) if usual is None else np.full(n_rows, usual)
    flag[flagged] = rare
    return pd.DataFrame({"x": rng.normal(size=n_rows), "flag": flag}), flagged


@pytest.mark.parametrize(("usual", "rare"), FLAGS.values(), ids=FLAGS)
def test_a_rare_flag_that_decides_the_class_is_learnt(usual, rare):
    X, flagged = with_flag(usual, rare)
    y = (X.x > np.random.default_rng(1).logistic(size=len(X))).to_numpy(copy=True)
    y[flagged] = True
    model = classifier().fit(X, y)
    p = model.predict_proba(X)[:, 1]
    assert p[flagged].mean() > 0.9 and np.abs(model.terms_["weight"]).max() < 30
    assert np.abs(np.delete(p - expit(X.x), flagged)).max() < 0.03


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "absolute_error"])
def test_two_columns_that_flag_the_same_rows_count_once(loss):
    X, flagged = with_flag(0.0, 1.0, n_flagged=100)
    X["copy"], mean = X.flag, np.exp(2 + X.x.to_numpy().clip(-1, 1) / 4)
    mean[flagged] += 3
    y = np.random.default_rng(1).poisson(mean)
    residuals = (y - regressor(loss=loss).fit(X, y).predict(X))[flagged]
    assert abs((np.median if loss == "absolute_error" else np.mean)(residuals)) < 1


def test_a_rare_flag_keeps_to_the_constraints():
    X, flagged = with_flag(0.0, 1.0)
    y = noisy(X.x.to_numpy() + X.flag.to_numpy() * 1.5, 1)

    def shift(**parameters):
        model, rows = regressor(**parameters).fit(X, y), X.iloc[flagged]
        return np.mean(model.predict(rows) - model.predict(rows.assign(flag=0.0)))

    assert shift() == pytest.approx(1.5, abs=0.45)
    assert shift(min_support=41) == shift(monotonic_cst={"flag": -1}) == shift(max_terms=1) == 0


def test_the_weights_are_those_of_all_the_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300_000, 3)), columns=["a", "b", "c"])
    y, weights = noisy(X.to_numpy() @ [1, -1, 0.5], 3), rng.random(len(X))
    model = regressor(terms=["a", "b", "c"], max_rounds=0).fit(X, y, weights)
    design = np.column_stack([np.ones(len(X)), X]) * np.sqrt(weights)[:, None]
    exact = np.linalg.lstsq(design, y * np.sqrt(weights))[0]
    # Weights from 32,768 of the rows are off by about 0.015.
    np.testing.assert_allclose([model.intercept_, *model.terms_["weight"]], exact, atol=0.001)


def test_a_large_table_of_only_an_offset():
    X = panel(40_000)[0][["x"]]
    assert regressor(offset="x").fit(X, X.x + 2).intercept_ == pytest.approx(2)


def test_a_rare_flag_in_a_table_that_is_otherwise_solved():
    X, flagged = with_flag(0.0, 1.0)
    model = classifier().fit(X, (X.x > 1) | (X.flag > 0))
    assert model.predict_proba(X.iloc[flagged])[:, 1].mean() > 0.9


def test_a_long_stretch_of_a_class_without_weight():
    x = np.sort(np.random.default_rng(0).normal(size=300_000))
    y = np.where(x < 0, 0, 1 + (x > 1 + np.random.default_rng(1).logistic(size=len(x))))
    p = classifier(class_weight={0: 0}).fit(x[:, None], y).predict_proba([[2.0]])
    np.testing.assert_allclose(p[0], [0, expit(-1), expit(1)], atol=0.02)
