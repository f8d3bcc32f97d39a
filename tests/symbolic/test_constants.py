"""Given formulas, their constants beside SciPy's, and constants by category."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

from skdssgp import DSSGPRegressor, export, load, save
from skdssgp._symbolic.fitting.domain import Domain, has_alias, probes
from skdssgp._symbolic.fitting.least_squares import Fit, FittingRows, Measurements
from skdssgp._symbolic.fitting.noise import Noise
from skdssgp._symbolic.fitting.uncertainty import left_out_residuals
from skdssgp._symbolic.formulas.algebra import COS, call, with_joined_numbers
from skdssgp._symbolic.formulas.formula import Factor, Number, Term
from skdssgp._symbolic.formulas.printing import formula_text, in_reading_order
from skdssgp._symbolic.inputs.units import rescaled
from tests.export import consumers
from tests.symbolic.formulas import PLAIN, evaluate, inputs, random_formula

X = pd.DataFrame({"x": np.linspace(0.5, 9, 30)})
NOISE = np.random.default_rng(0).normal(size=30)
FUNCTIONS = {function.name: plain for function, plain in PLAIN.items()} | {"sqrt": np.sqrt}


def given(text, **parameters):
    return DSSGPRegressor(initial_formulas=[text], max_rounds=0, **parameters)


@pytest.mark.parametrize(
    ("text", "form", "truth"),
    [
        ("20.0 * (1 - exp(-0.3 * x))", "c1 * (1 - exp(-c2 * x))", [24, 0.4]),
        ("x / (x + 1)", "c1 * x / (x + c2)", [80, 0.8]),
        ("50 / (1 + exp((4 - x) / 1.0))", "c1 / (1 + exp((c2 - x) / c3))", [60, 5, 1.3]),
        ("4 * exp(0.2 * (x - 1990 + 1985))", "c1 * exp(c2 * (x - 1990 + 1985))", [5, 0.3]),
        ("1 * x**1.5 + 3 * x**2", "c1 * x**c2 + c3 * x**2", [2, 1.2, 0.5]),
        ("3.0 * (1 + 0.5 * x)**(-1/2) - 1.0", "c1 / sqrt(1 + c2 * x) - c3", [9, 0.8, 2]),
    ],
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_given_form_matches_curve_fit(text, form, truth, is_weighted):
    def curve(x, *values):
        return eval(form, FUNCTIONS | {"x": x} | {f"c{k + 1}": v for k, v in enumerate(values)})

    sigma = 0.02 * X.x**is_weighted
    y = curve(X.x, *truth) + sigma * NOISE
    values, covariance = curve_fit(curve, X.x, y, truth, sigma, ftol=1e-14, xtol=1e-14)
    model = given(text).fit(X, y, sigma**-2)
    assert model.form_ == form
    np.testing.assert_allclose(model.constants_["value"], values, rtol=1e-5)
    errors = np.sqrt(covariance.diagonal())
    np.testing.assert_allclose(model.constants_["standard_error"], errors, rtol=1e-3)
    np.testing.assert_allclose(model.predict(X), X.eval(model.formula_), rtol=1e-12)


def test_the_relative_loss_fits_the_logarithm():
    y = 3 * X.x**1.7 * np.exp(0.5 * NOISE)
    (slope, intercept), covariance = np.polyfit(np.log(X.x), np.log(y), 1, cov=True)
    table = given("2.0 * x**1.5", loss="relative").fit(X, y).constants_
    np.testing.assert_allclose(table["value"], [np.exp(intercept), slope], rtol=1e-6)
    assert table["standard_error"][1] == pytest.approx(covariance[0, 0] ** 0.5, rel=1e-5)


def test_certified_values_from_a_far_start():
    """The table and the certified values are NIST's BoxBOD, with its harder start."""
    days = pd.DataFrame({"x": [1.0, 2, 3, 5, 7, 10]})
    table = given("1.0 * (1 - exp(-1.0 * x))").fit(days, [109, 149, 149, 191, 213, 224]).constants_
    np.testing.assert_allclose(table["value"], [213.80940889, 0.54723748542], rtol=1e-6)
    np.testing.assert_allclose(table["standard_error"], [12.354515176, 0.10455993237], rtol=1e-5)


def test_a_number_may_change_the_sign_that_it_was_written_with():
    assert given("-2.5 * x").fit(X, 2 * X.x).formula_ == "2 * x"


def test_the_text_of_a_law_in_dates_is_the_law():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=100)})
    y = 5 * np.exp(0.02 * np.arange(100))
    text = DSSGPRegressor(max_rounds=1).fit(days, y).formula_
    assert "* (day - date('2020-" in text
    np.testing.assert_allclose(given(text).fit(days, y).predict(days), y, rtol=1e-6)


def test_a_given_formula_is_chosen_even_if_it_explains_nothing():
    assert given("2.0 * exp(0.1 * x)").fit(X, 5 + 0.01 * NOISE).form_ == "c1 * exp(c2 * x)"


def test_a_given_formula_stays_on_the_front_of_a_search():
    model = DSSGPRegressor(initial_formulas=["2.0 * tanh(0.1 * x)"], max_rounds=1, random_state=0)
    model.fit(X, 3.3 * X.x**2 + 0.1 * NOISE)
    assert model.form_ == "c1 * x**2"
    assert any("tanh" in text for text in model.front_["text"])


@pytest.mark.parametrize("knee", [0.0, 2.0])
def test_the_errors_and_their_derivatives_under_a_knee(knee):
    x, y = X.x.to_numpy(), 2 * X.x.to_numpy() - 7 + NOISE
    sample = FittingRows(Measurements(x[None], y, np.ones(30)), Noise(knee), has_logarithms=False)
    formula = Term(Number(-6.0, True)), Term(Number(1.5, True), (Factor(0),))

    def scaled(values):
        return (np.arcsinh(values / knee) * knee if knee else values) / sample.weight_unit**0.5

    jacobian, residuals = Fit(sample, formula).linearised(30)
    np.testing.assert_allclose(residuals, scaled(y) - scaled(1.5 * x - 6), rtol=1e-10)
    slopes = (scaled((1.5 + 1e-7) * x - 6) - scaled(1.5 * x - 6)) / 1e-7
    np.testing.assert_allclose(jacobian[1], slopes, rtol=1e-5)


@pytest.mark.parametrize("size", [1, 4])
def test_left_out_residuals_are_those_of_refits(size):
    x, groups = X.x.to_numpy(), np.arange(30) // size
    y = 2 * x + NOISE
    slope, intercept = np.polyfit(x, y, 1)
    formula = Term(Number(intercept, True)), Term(Number(slope, True), (Factor(0),))
    lines = [np.polyfit(x[groups != group], y[groups != group], 1) for group in groups]
    sample = FittingRows(Measurements(x[None], y, np.ones(30)), has_logarithms=False)
    expected = y - [*map(np.polyval, lines, x)]
    np.testing.assert_allclose(left_out_residuals(sample, formula, groups), expected, rtol=1e-4)


def test_a_pole_that_rests_on_one_row_costs_more_than_it_gains():
    x, lengths = X.x.to_numpy(), []
    sample = FittingRows(Measurements(x[None], x + 0.01 * NOISE + (X.index == 7), np.ones(30)))
    slope = Term(Number(1.0, True), (Factor(0),))
    divisor = Factor(
        (Term(Number(1e-7 - x[7], True)), Term(Number(1.0), (Factor(0),))), Number(-1.0)
    )
    for formula in (slope,), (slope, Term(Number(1e-7, True), (divisor,))):
        loss = (fit := Fit(sample, formula)).improve(50)
        lengths.append(
            (sample.description_length(formula, loss), Domain(sample).cost(fit.formula()))
        )
    (line, line_cost), (pole, pole_cost) = lengths
    assert pole < line and pole + pole_cost > line + line_cost


@pytest.mark.parametrize(("frequency", "is_alias"), [(10.0, False), (11.5, True)])
def test_a_wave_of_under_two_rows_a_cycle_is_an_alias(frequency, is_alias):
    sample = FittingRows(Measurements(X.to_numpy().T, NOISE, np.ones(30)))
    wave = call(COS, (Term(Number(frequency), (Factor(0),)),))
    assert has_alias(sample, wave) == is_alias


def test_probes_keep_flags_signs_and_correlations():
    rng = np.random.default_rng(0)
    a = rng.lognormal(0, 2, 500)
    moved, twin, flag = probes(np.array([a, 2 * a, rng.integers(2, size=500)]))
    assert moved.min() > 0 and set(flag) == {0, 1} and np.isin(moved, a).mean() < 0.01
    np.testing.assert_allclose(twin, 2 * moved)


@pytest.mark.parametrize("seed", range(60))
def test_units_tidying_and_printing_keep_a_formulas_values(seed):
    rng = np.random.default_rng(seed)
    formula, x, decades = random_formula(rng), inputs(rng), rng.integers(-9, 9, 3)
    expected, close = evaluate(formula, x), {"rtol": 1e-9, "atol": 1e-9}
    other = rescaled(formula, decades.tolist(), 3)
    np.testing.assert_allclose(
        evaluate(other, x / 10.0 ** decades[:, None]) / 1e3, expected, **close
    )
    text = formula_text(in_reading_order(with_joined_numbers(formula)), "abc")
    np.testing.assert_allclose(
        eval(text, FUNCTIONS | dict(zip("abc", x, strict=True))), expected, **close
    )


VMAX, KM = {"a": 10.3, "b": 55.0, "c": 3.1, "d": 120.0}, {"a": 0.3, "b": 1.2, "c": 0.7, "d": 2.2}


@functools.cache
def enzymes(is_given):
    table = pd.DataFrame({"s": np.tile([0, *np.geomspace(0.05, 10, 11)], 4)})
    table["enzyme"] = np.repeat([*VMAX], 12)
    power = table.enzyme.map(KM) if is_given else 1
    y = table.enzyme.map(VMAX) * table.s**power / (table.enzyme.map(KM) + table.s**power)
    y *= np.random.default_rng(0).normal(1, 0.01, 48)
    model = given("9.0 * s**1.1 / (1.5 + s**1.2)") if is_given else DSSGPRegressor(max_rounds=1)
    return model.set_params(constants_by="enzyme", random_state=0).fit(table, y), table, y


def test_categories_share_a_form_and_have_their_own_constants(tmp_path):
    model, table, y = enzymes(False)
    assert model.formula_ == "c1 * s / (s + c2)" and model.score(table, y) > 0.999
    values = pd.DataFrame(model.constants_).pivot(index="category", columns="name", values="value")
    assert values.c1.to_dict() == pytest.approx(VMAX, rel=0.05)
    assert values.c2.to_dict() == pytest.approx(KM, rel=0.1)
    assert "score = enzyme_value * s / (s + enzyme_value2)" in export.to_text(model)
    save(model, tmp_path / "model.json")
    for other in load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_equal(other.constants_, model.constants_)
        np.testing.assert_array_equal(other.predict(table), model.predict(table))


@pytest.mark.parametrize("consumer", consumers.EXECUTABLE)
@pytest.mark.parametrize("is_given", [False, True])
def test_constants_by_category_in_every_export(consumer, is_given):
    model, table, y = enzymes(is_given)
    assert model.score(table, y) > 0.999
    rows = pd.concat([table[1::5], table[3:4].assign(enzyme="new")], ignore_index=True)
    np.testing.assert_allclose(consumer(model, rows)[0], model.predict(rows), rtol=1e-11, atol=1e-9)


def test_a_category_with_too_few_rows_has_the_constants_of_all():
    table = X.assign(kind=["a"] * 14 + ["b"] * 13 + ["c"] * 3)
    y = table.x**2 * (1 + (table.kind == "b")) + 0.1 * NOISE
    text = "1.0 + 1.0 * x + 1.0 * x**2"
    constants = pd.DataFrame(given(text, constants_by="kind").fit(table, y).constants_)
    common = given(text).fit(X, y).constants_["value"]
    np.testing.assert_allclose(constants.value[constants.category == "c"], common, rtol=1e-6)
