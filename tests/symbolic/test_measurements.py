"""`DSSGPRegressor` on few rows, in any unit, with outliers, and on curves of many kinds."""

import numpy as np
import pandas as pd
import pytest
import sympy

from skdssgp import BoostedGPRegressor, DSSGPRegressor, export, load, monitor, save
from tests.export import consumers


def regressor(**parameters):
    return DSSGPRegressor(**{"max_rounds": 2, "random_state": 0, **parameters})


def line(low, high, n_rows=300):
    return pd.DataFrame({"x": np.linspace(low, high, n_rows)})


def noise(n_rows, seed=0):
    return np.random.default_rng(seed).normal(size=n_rows)


def plain_values(model, X):
    expression = export.to_sympy(model, plain=True)
    return sympy.lambdify([*map(sympy.Symbol, X)], expression)(*X.to_numpy().T)


@pytest.mark.parametrize("n_rows", [5, 8])
@pytest.mark.parametrize("seed", range(2))
def test_few_rows_are_not_interpolated_and_their_error_is_honest(n_rows, seed):
    X = line(1, 9, n_rows)
    model = regressor().fit(X, 2.3 * X.x**2 + 0.5 * noise(n_rows, seed))
    assert model.predict(line(12, 12, 1))[0] == pytest.approx(2.3 * 144, rel=0.05)
    assert 0.1 < model.front_["error"][model.front_["is_chosen"]][0] < 2


@pytest.mark.parametrize("n_rows", [1, 2, 3])
def test_the_fewest_rows_give_a_finite_model(n_rows):
    X = line(1, 2, n_rows)
    assert np.isfinite(regressor().fit(X, 3 + noise(n_rows)).predict(line(1, 2))).all()


@pytest.mark.parametrize("is_weighted", [False, True])
def test_relative_errors_over_many_decades(is_weighted):
    X = line(250, 600)
    law = 1e9 * np.exp(-12000 / X.x)
    # Weights of 1 / y**2 favour low values, which only shows under heavy noise.
    y = law * np.exp((0.02 if is_weighted else 0.4) * noise(300))
    model = regressor(loss="squared_error" if is_weighted else "relative")
    model.fit(X, y, sample_weight=1 / y**2 if is_weighted else None)
    assert np.median(np.abs(model.predict(X) / law - 1)) < 0.05
    assert "mean_squared_error" in monitor.performance(model, X, y)["metric"]


def test_the_relative_loss_refuses_a_zero():
    with pytest.raises(ValueError, match="not 0"):
        regressor(loss="relative").fit(line(0, 1), line(0, 1).x)


@pytest.mark.parametrize("every", [300, 12])
def test_outliers_do_not_change_a_robust_law(every):
    X = line(0.1, 5)
    law = 77 * X.x / (X.x + 0.87)
    y = law + 0.2 * noise(300) + 500 * (X.index % every == 5)
    model = regressor(loss="robust").fit(X, y)
    assert model.form_ == "c1 * x / (x + c2)"
    np.testing.assert_allclose(model.constants_["value"], [77, 0.87], rtol=0.01)


@pytest.mark.parametrize(
    ("law", "low", "high"),
    [
        ("10.3 + 3.1 * cos(0.5236 * x)", 1, 168),
        ("5.3 * exp(-0.17 * x) * cos(4.2 * x + 0.4)", 0, 20),
        ("4.3 / (x - 2.371)", 0, 5),
        ("1.7 * x / (x**2 - 2.3)", 0, 4),
        ("23.7 * (1 - exp(-0.43 * x))", 0.1, 10),
        ("3.3 + 41.5 / (1 + exp(-1.7 * (x - 4.2)))", 0, 9),
        ("9.3 * exp(-1.9 * x) + 2.3 * exp(-0.22 * x)", 0, 12),
        ("4.6 * exp(17.3 * x / (237.3 + x))", 0, 100),
        ("7.3 * exp(-((x - 12.4) / 2.9)**2) + 0.8", 3, 22),
    ],
)
def test_a_curve_is_found_and_holds_beyond_its_range(law, low, high):
    X, far = line(low, high), line(high, 1.5 * high)
    model = regressor().fit(X, X.eval(law))
    np.testing.assert_allclose(model.predict(far), far.eval(law), rtol=1e-6, atol=1e-8)


def test_a_product_of_waves_is_found():
    X = pd.DataFrame(np.random.default_rng(0).uniform(-20, 20, (1000, 2)), columns=["a", "b"])
    y = X.eval("cos(3.7 * a) * sin(1.9 * b)")
    assert regressor().fit(X, y).score(X, y) > 1 - 1e-9


def test_a_product_is_found_of_which_no_factor_explains_anything():
    X = pd.DataFrame(np.random.default_rng(0).uniform(-6.3, 6.3, (1000, 4)), columns=[*"abcd"])
    model = regressor(max_rounds=3).fit(X[["a", "b", "c"]], X.eval("cos(a) * cos(b) * c"))
    assert model.formula_ == "cos(a) * cos(b) * c"


def test_a_wave_is_not_taken_for_its_alias():
    X, between = line(0, 12, 48), line(0, 12, 500)
    law = "5.3 * exp(-0.17 * x) * cos(2.2 * x)"
    model = regressor().fit(X, X.eval(law) + 0.02 * noise(48))
    assert model.score(between, between.eval(law)) > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_a_spike_gets_no_pole(seed):
    X = pd.DataFrame({"x": np.random.default_rng(seed).uniform(0, 1, 40)})
    y = X.x + 0.05 * noise(40, seed) + 2 * (X.index == 7)
    assert np.abs(regressor().fit(X, y).predict(line(0.05, 0.95, 100_000))).max() < 5


def astronomy():
    rng = np.random.default_rng(0)
    ranges = {"m": (1e29, 1e30), "n": (1e23, 1e25), "r": (1e10, 3e10)}
    return pd.DataFrame({name: rng.uniform(*ends, 200) for name, ends in ranges.items()})


@pytest.mark.parametrize(
    "law",
    [
        "6.674e-11 * m * n / r**2",
        "3e+40 * m**0.37 + 2e+51",
        "2.3 * log(m) + 4",
        "1.1e-33 * sqrt(r)",
    ],
)
def test_a_law_in_si_units_prints_without_any_scale(law, tmp_path):
    X = astronomy()
    save(regressor().fit(X, y := X.eval(law)), tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert model.formula_ == law and f"score = {law}" in export.to_text(model)
    np.testing.assert_allclose(model.predict(X), y, rtol=1e-12)
    np.testing.assert_allclose(plain_values(model, X), y, rtol=1e-12)


@pytest.mark.parametrize("consumer", consumers.EXECUTABLE)
@pytest.mark.parametrize("law", ["1.3e40 * m / r**2", "1.1e-60 * n / r"])
def test_exports_in_si_units(consumer, law):
    X = astronomy()
    model = regressor().fit(X, X.eval(law))
    np.testing.assert_allclose(consumer(model, X[:20])[0], X.eval(law)[:20], rtol=1e-11)


def test_the_boosted_regressor_keeps_its_limit():
    with pytest.raises(ValueError, match="larger units"):
        BoostedGPRegressor().fit(line(1, 2), 1e30 * line(1, 2).x)


@pytest.mark.parametrize(("origin", "rate"), [(1.7e9, -0.05), (1990, 0.41)])
def test_the_plain_form_of_a_shifted_column_gives_the_predictions(origin, rate):
    X = line(origin, origin + 30)
    model = regressor().fit(X, y := 5.3 * np.exp(rate * (X.x - origin)))
    np.testing.assert_allclose(model.predict(X), y, rtol=1e-6)
    np.testing.assert_allclose(plain_values(model, X), y, rtol=1e-6)
