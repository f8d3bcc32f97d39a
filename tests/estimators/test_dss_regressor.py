"""`DSSGPRegressor`, as its users see it."""

import copy
import functools
import pickle
import re

import numpy as np
import pandas as pd
import pytest
import sympy
from joblib import parallel_config

from skdssgp import DSSGPRegressor, LinearGP, explain, export, load, plot, save, subsets
from skdssgp._model.operators import Op
from tests.data.streams.tables import write
from tests.export import consumers
from tests.helpers import mixed

HILL = "hill(x, k) = x / (x + k)"


def table(n_rows=500, seed=0, low=1, high=5):
    return pd.DataFrame(
        np.random.default_rng(seed).uniform(low, high, (n_rows, 4)), columns=[*"abcd"]
    )


def noisy(y, share=0.01, seed=1):
    return y + np.random.default_rng(seed).normal(0, share * np.sqrt(np.mean(y**2)), len(y))


def regressor(**parameters):
    return DSSGPRegressor(**{"max_rounds": 1, "random_state": 0, **parameters})


def text_of(model):
    return model.formula_


def ops_of(model):
    return {i.op for p in model._state.model.functions[0].programs for i in p.instructions}


@functools.cache
def mixed_fit():
    X = mixed(600)[0]
    y = np.sqrt(X.age) * (1 + (X.colour == "red")) + 3 * X.member + 2 * X.income.isna()
    return regressor().fit(X, y := noisy(y)), X, y


@pytest.mark.parametrize(
    "law",
    [
        "a * b / c - 2 * d",
        "exp(-a)",
        "sin(2 * a)",
        "4.7 * a / (a + 0.83)",
        "0.023 * a**0.83 * b**0.4",
    ],
)
def test_an_exact_law_is_found_as_it_is_written(law):
    X, far = table(), table(50, 1, 6, 9)
    model = regressor().fit(X, X.eval(law))
    np.testing.assert_allclose(model.predict(far), far.eval(law), rtol=1e-9)
    found, expected = export.to_sympy(model, plain=True), sympy.sympify(text_of(model))
    assert sympy.expand(sympy.nsimplify(expected) - sympy.nsimplify(law)) == 0
    assert {symbol.name for symbol in found.free_symbols} == set(map(str, expected.free_symbols))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("is_relative", [False, True])
def test_noise_adds_no_terms(seed, is_relative):
    X = table(1000, seed)
    y = X.a * X.b * X.c**2
    y = y * noisy(np.ones(len(y)), seed=seed + 9) if is_relative else noisy(y, seed=seed + 9)
    assert text_of(regressor(random_state=seed).fit(X, y)) == "a * b * c**2"


def test_a_simple_number_prints_as_one_and_another_with_the_digits_that_matter():
    X = table()
    assert re.fullmatch(
        r"3 \* a\*\*0\.3[67]\d{0,4}", text_of(regressor().fit(X, noisy(3 * X.a**0.37, seed=2)))
    )


def test_rounding_keeps_the_power_of_an_absolute_value():
    X = table(low=-2, high=2)
    model = regressor(initial_formulas=["a**1.2"], max_rounds=0).fit(X, X.a.abs())
    np.testing.assert_allclose(model.predict(X), X.a.abs(), rtol=1e-9)


def test_groups_are_held_out_whole():
    X, groups = table(), np.arange(500) // 50
    y = X.a + np.random.default_rng(0).normal(size=10)[groups]
    model = regressor(function_set=["add"], population_size=20).fit(X, y, groups=groups)
    drawn = np.unique(groups[model.hardness_["row"]])
    assert 4 < len(drawn) <= 8


def test_pure_noise_gives_a_constant():
    assert regressor().fit(table(), noisy(np.ones(500), 1.0)).n_instructions_ == 0


def test_the_front_has_different_formulas_and_pruned_picks_one():
    X, new = table(), table(2000, 5)
    model = regressor().fit(X, noisy(X.a * X.b / (X.c + 2) + X.d))
    front = pd.DataFrame(model.front_)
    assert len(front) > 3 and front.text.is_unique and front.n_instructions[0] == 0
    (chosen,) = front.index[front.is_chosen]
    assert (front.n_instructions.diff()[1:] > 0).all() and (front.loss.diff()[1:chosen] < 0).all()
    assert chosen < len(front) - 1 and front.text[chosen] == model.formula_
    for row, staged in zip(front.itertuples(), model.staged_predict(new), strict=True):
        smaller = model.pruned(row.n_instructions)
        assert (smaller.n_instructions_, text_of(smaller)) == (row.n_instructions, row.text)
        np.testing.assert_allclose(smaller.predict(new), new.eval(row.text), rtol=1e-10)
        np.testing.assert_array_equal(smaller.predict(new), staged)
        error = np.sqrt(np.mean((staged - noisy(new.a * new.b / (new.c + 2) + new.d)) ** 2))
        assert row.error == pytest.approx(error, rel=0.3)
    assert model.n_instructions_ == front.n_instructions[chosen]


@pytest.mark.parametrize("limit", [1, 3, 6])
def test_max_instructions_is_a_hard_limit(limit):
    X = table()
    model = regressor(max_instructions=limit).fit(X, X.a * np.sin(X.b) + X.c**1.3 / (1 + X.d))
    assert 0 < model.n_instructions_ <= limit


def test_the_numbers_of_an_initial_formula_are_refitted():
    X = table().rename(columns={"a": "v", "b": "s"})
    model = regressor(initial_formulas=["v * s / (2.0 + s)"], max_rounds=0)
    assert text_of(model.fit(X, X.v * X.s / (0.37 + X.s))) == "v * s / (0.37 + s)"
    assert text_of(model.fit(X, 1.7 * X.v * X.s / (4.1 + X.s))) == "1.7 * v * s / (4.1 + s)"


def test_an_initial_formula_may_name_a_category_and_an_operator():
    X = mixed(400)[0]
    y = 3 * (X.colour == "red") + 7 * X.age / (X.age + 25.5)
    given = ["2 * (colour == 'red') + 5 * hill(age, 10)"]
    model = regressor(function_set=[HILL], initial_formulas=given, max_rounds=0).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, rtol=1e-9)


def test_an_operator_may_be_the_only_function():
    X = table()
    assert text_of(regressor(function_set=[HILL]).fit(X, 5 + X.a / (X.a + 2))) == "a / (a + 2) + 5"


def test_an_operator_of_ones_own_is_searched_and_saved(tmp_path):
    X, far = table(), table(50, 1, 6, 9)
    model = regressor(function_set=["add", "mul", HILL]).fit(X, X.a * X.b / (X.b + 1.7))
    save(model, tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    np.testing.assert_allclose(loaded.predict(far), far.a * far.b / (far.b + 1.7), rtol=1e-9)
    assert loaded.function_set == ["add", "mul", HILL]


@pytest.mark.parametrize(
    ("names", "more"),
    [("add mul", set()), ("add mul div sqrt", {Op.DIV, Op.SQRT}), ("add max", {Op.MAX})],
)
def test_only_the_function_set_is_used(names, more):
    X = table()
    model = regressor(function_set=names.split()).fit(X, X.a**0.7 * np.exp(-X.b) / X.c)
    linear = {Op.LOAD, Op.ADD, Op.SUB, Op.ADD_SCALED, *[Op.MUL] * ("mul" in names)}
    assert model.n_instructions_ and ops_of(model) <= linear | more


def test_evolution_finds_what_no_piece_holds():
    X = table(low=-2, high=2)
    y = np.maximum(X.a * X.b, X.c * X.d)
    scores = [
        regressor(function_set=["add", "mul", "max"], max_rounds=6, population_size=size)
        .fit(X, y)
        .score(X, y)
        for size in (0, 125)
    ]
    assert scores[0] < 0.999 < scores[1]


@pytest.mark.parametrize(
    "name",
    [n for n in subsets.__all__ if n not in ("Outcome", "RowPool", "SubsetStrategy", "Visit")],
)
def test_every_strategy_feeds_the_evolver(name):
    X = table(200)
    model = regressor(
        strategy=getattr(subsets, name)(), function_set=["add"], evolver=LinearGP(max_pages=2)
    )
    model.fit(X, noisy(X.a * X.b))
    assert 0 < model.hardness_["block_error"][-1] < 1 and len(model.hardness_["row"])


def test_the_rows_that_programs_miss_are_the_hardest():
    X = table(300)
    y = noisy(X.a + X.b) + 20 * (X.index < 10)
    model = regressor(function_set=["add"], max_rounds=6, population_size=125).fit(X, y)
    assert np.isin(model.hardness_["row"][:15], range(10)).sum() >= 3  # by chance, 0.5


def test_weights_decide_which_law_holds():
    X, is_first = table(), np.arange(500) % 2
    y = np.where(is_first, X.a * X.b, X.c / X.d)
    for weights, law in (is_first, "a * b"), (1 - is_first, "c / d"):
        assert text_of(regressor().fit(X, y, weights + 1e-9)) == law


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-19, 1e-12), (1e24, 1e18), (1e300, 1.0)])
def test_extreme_units(x_unit, y_unit):
    X = table()
    y = y_unit * X.a * X.b / (X.c + 1)
    np.testing.assert_allclose(regressor().fit(X * x_unit, y).predict(X * x_unit), y, rtol=1e-8)


def test_a_column_far_from_zero():
    X = table()
    assert regressor().fit(X + 1e9, X.a * X.b).score(X + 1e9, X.a * X.b) > 0.999999


def test_only_clipping_stops_a_formula_at_the_training_range():
    X, far = table(), table(5, 1, 10, 20)
    np.testing.assert_allclose(regressor().fit(X, X.a).predict(far), far.a)
    np.testing.assert_allclose(
        regressor(clip=True).fit(X, X.a).predict(far), np.ceil(10 * X.a.max()) / 10
    )


def test_a_warm_start_keeps_what_was_found():
    X = table()
    model = regressor(warm_start=True).fit(X, y := noisy(X.a * np.exp(-0.73 * X.b)))
    resumed = pickle.loads(pickle.dumps(model)).set_params(max_rounds=0).fit(X, y)
    np.testing.assert_allclose(resumed.predict(X), model.predict(X), rtol=1e-3)
    assert Op.EXP not in ops_of(resumed.set_params(function_set=["add", "mul"]).fit(X, y))


def test_a_fit_whose_time_is_up_still_gives_a_model():
    X = table()
    model = regressor(max_time=1e-6, max_rounds=10**6, n_runs=3).fit(X, noisy(np.sin(X.a * X.b)))
    assert len(model.history_["step"]) == 1 and np.isfinite(model.predict(X)).all()


@pytest.mark.parametrize("backend", ["threading", pytest.param("loky", marks=pytest.mark.slow)])
def test_the_jobs_do_not_change_the_model(backend):
    X = table(200)
    y, model = noisy(np.exp(-X.a / X.b) + X.c, 0.1), regressor(n_runs=2, max_instructions=8)
    alone = copy.copy(model).fit(X, y)
    with parallel_config(backend):
        model.set_params(n_jobs=2).fit(X, y)
    assert model.front_["text"] == alone.front_["text"] and len(set(model.runs_["seed"])) == 2


def test_a_lazy_table(tmp_path):
    dataset, X = pytest.importorskip("pyarrow.dataset"), table(3000)
    lazy = dataset.dataset(write(tmp_path, X.assign(y=X.a / X.b)))
    model = regressor().fit(lazy, "y")
    assert text_of(model) == "a / b" and model.score(lazy, "y") == pytest.approx(1)


def test_a_mixed_table_comes_back_whole(tmp_path):
    model, X, y = mixed_fit()
    assert model.score(X, y) > 0.99 and set(model.feature_importances_.nonzero()[0]) == {0, 1, 2, 4}
    save(model, tmp_path / "model.json")
    for other in load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_equal(other.front_, model.front_)
        np.testing.assert_array_equal([*other.staged_predict(X)], [*model.staged_predict(X)])
    again = regressor(initial_formulas=[text_of(model)], max_rounds=0).fit(X, y)
    assert again.score(X, y) > 0.99


@pytest.mark.parametrize("consumer", consumers.EXECUTABLE)
def test_exports(consumer):
    model, X, _ = mixed_fit()
    np.testing.assert_allclose(consumer(model, X[:60])[0], model.predict(X[:60]), rtol=1e-12)


@pytest.mark.slow
def test_explanations_plots_and_the_report():
    model, X, y = mixed_fit()
    parts = explain.contributions(model, X[:20])
    np.testing.assert_allclose(parts.base_values + parts.values.sum(axis=1), model.predict(X[:20]))
    assert explain.standard_errors(model, X, y + 0.01)["standard_error"][0] > 0
    with pytest.raises(ValueError, match="Pass rows that the fit has not seen"):
        explain.standard_errors(model, X, y)
    assert "colour" in export.to_html(model, X, y) and "age" in export.to_latex(model)
    for draw in plot.learning_curves, plot.seed_spread, plot.hardness, plot.program_graph:
        assert draw(model) is not None
    assert len(plot.size_vs_quality(model, X, y).lines) == 2


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"max_instructions": 0}, "max_instructions"),
        ({"loss": "absolute_error"}, "loss"),
        ({"constants_by": "a"}, "'a', which holds numbers"),
        ({"constants_by": "e"}, "constants_by"),
        ({"max_rounds": -1}, "max_rounds"),
        ({"population_size": 2}, "population_size"),
        ({"strategy": "dynamic"}, "SubsetStrategy"),
        ({"evolver": LinearGP(n_registers=9)}, "n_registers"),
        ({"function_set": ["add", "power"]}, "function_set"),
        ({"initial_formulas": "a * b"}, "initial_formulas must be a list"),
        ({"initial_formulas": ["a * e"]}, r"initial_formulas\[0\].*no column 'e'"),
        ({"initial_formulas": ["a * b * c"], "max_instructions": 2}, "needs 3 instructions"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        regressor(**parameters).fit(table(), table().a)
