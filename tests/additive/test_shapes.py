"""Peaks, valleys, special codes and monotonic_cst="auto"."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skdssgp import BoostedGPClassifier, BoostedGPRegressor
from skdssgp._formula.signs import weight_sign
from skdssgp._model.constraints import Constraints, Turn
from skdssgp._model.features import NumericFeature
from skdssgp._model.operators import N_REGISTERS, Instruction, Op
from skdssgp._model.program import Program
from tests import reference
from tests.additive.test_constraints import both_kinds, raw_score, slopes, wavy
from tests.helpers import mixed
from tests.problems import seeds

pytestmark = pytest.mark.filterwarnings("ignore:The fitted model predicts only")
GRID = np.concatenate([[-1e6, -50, 0], np.linspace(0.5, 5.5, 40), [50, 1e6]])


def shaped(kind, n_rows=2000):
    """A target that falls with ``b`` given ``a``, though it rises with ``b`` alone."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 5, (n_rows, 4)), columns=[*"abcd"])
    X["b"], X["kind"] = 0.7 * X.a + 0.3 * X.b, rng.choice([*"xyz"], n_rows)
    score = 3 * X.a - 2.5 * X.b - 1.2 * abs(X.c - 2.5) + 0.6 * (X.d - 3.5) ** 2 - 1.5
    noisy = score + rng.logistic(size=n_rows)
    return X, 1e4 * noisy if kind is BoostedGPRegressor else noisy > 0


def assert_keeps_its_shapes(model):
    for column, shape in model.monotonic_cst_.items():
        name, turn = shape if isinstance(shape, tuple) else ({1: "peak", -1: "valley"}[shape], 1e9)
        changes = slopes(model, column, 8) * (1 if name == "peak" else -1)
        assert (changes[:, turn >= GRID[1:]] >= 0).all()
        assert (changes[:, turn < GRID[:-1]] <= 0).all()


@both_kinds
def test_auto_finds_each_shape_given_the_other_columns(kind):
    X, y = shaped(kind)
    model = kind(monotonic_cst="auto", random_state=0).fit(X, y)
    assert model.monotonic_cst_ == {
        "a": 1,
        "b": -1,
        "c": ("peak", pytest.approx(2.5, abs=0.5)),
        "d": ("valley", pytest.approx(3.5, abs=0.5)),
    }
    assert_keeps_its_shapes(model)
    free = kind(random_state=0).fit(X, y)
    assert np.corrcoef(raw_score(model, X), raw_score(free, X))[0, 1] > 0.97
    again = kind(monotonic_cst=model.monotonic_cst_, max_rounds=0).fit(X, y)
    assert pickle.loads(pickle.dumps(again)).monotonic_cst_ == model.monotonic_cst_


@both_kinds
def test_a_turn_holds_against_the_data(kind):
    shapes = {"a": ("valley", 3.0), "b": ("peak", 2.0), "c": 1}
    model = kind(monotonic_cst=shapes, max_rounds=4, random_state=0).fit(*wavy(kind))
    assert model.monotonic_cst_ == shapes and slopes(model, "a", 8).max() > 0
    assert_keeps_its_shapes(model)


@settings(max_examples=150)
@given(seeds, st.integers(0, 3), st.sampled_from([1, -1]))
def test_a_sign_that_is_proven_for_a_turn_holds_on_both_its_sides(seed, length, turn_sign):
    rng, grid = np.random.default_rng(seed), np.linspace(-3, 3, 61)
    ops = [
        *rng.choice([Op.ABOVE, Op.BELOW, Op.RAMP_ABOVE, Op.RAMP_BELOW], 1),
        *rng.integers(len(Op), size=length),
    ]
    program = Program.of(Instruction(Op(op), 0, N_REGISTERS, rng.integers(-4, 5) / 2) for op in ops)
    features, turn = [NumericFeature(0, 0.0, -3.0, 3.0, 0.0, 1.0)], Turn(0, 1.0, turn_sign)
    if (sign := weight_sign(program, features, Constraints(turns=(turn,)))) is not None:
        steps = np.diff(reference.run(program.instructions, [grid], len(grid)))
        steps *= np.where(grid[1:] <= 1, turn_sign, -turn_sign)
        assert (sign * steps >= 0).all() if sign else not steps.any()


def test_noise_and_straight_lines_seldom_get_a_turn():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 60))
    y = 0.3 * X[:, :20].sum(axis=1) + rng.logistic(size=2000) > 1
    chosen = BoostedGPClassifier(monotonic_cst="auto", max_rounds=0, random_state=0).fit(X, y)
    assert len(shapes := [*chosen.monotonic_cst_.values()]) == 60
    assert sum(isinstance(shape, tuple) for shape in shapes) <= 2 and shapes[:20].count(1) >= 19


def test_auto_is_for_the_columns_named_and_keeps_the_given_terms():
    X, y = shaped(BoostedGPClassifier)
    model = BoostedGPClassifier(monotonic_cst={"a": -1, "c": "auto"}, max_rounds=0, random_state=0)
    assert model.fit(X, y).monotonic_cst_.keys() == {"a", "c"}
    assert model.monotonic_cst_["a"] == -1 and model.monotonic_cst_["c"][0] == "peak"
    assert model.set_params(terms=["c"]).fit(X, y).monotonic_cst_["c"] == -1


def coded(code, n_rows=3000, share=0.3):
    """A risk that rises with usage, and a code whose risk is at the wrong end."""
    rng = np.random.default_rng(0)
    usage, is_code = rng.integers(0, 100, n_rows), rng.random(n_rows) < share
    score = np.where(is_code, 3 if code < 50 else -3, (usage - 50) / 25)
    return pd.DataFrame({"usage": np.where(is_code, code, usage)}), score + rng.logistic(
        size=n_rows
    ) > 0


@pytest.mark.parametrize("monotonic_cst", [{"usage": 1}, "auto"])
@pytest.mark.parametrize("code", [-1, 20, 99_999])
def test_a_special_code_stands_outside_a_monotone_column(code, monotonic_cst):
    model = BoostedGPClassifier(
        terms=[f"usage == {code}"], monotonic_cst=monotonic_cst, random_state=0
    )
    X, y = coded(code)
    for _ in range(2):
        assert model.fit(X, y).monotonic_cst_ == {"usage": 1}
        scores = model.decision_function(pd.DataFrame({"usage": [code, *np.arange(-5.5, 200)]}))
        assert scores[0] > 2 if code < 50 else scores[0] < -2
        assert np.diff(scores[1:]).min() >= 0 and np.ptp(scores[1:]) > 2.5
        model.set_params(terms=model.terms_["text"], max_rounds=0)


@pytest.mark.parametrize(
    ("monotonic_cst", "n_classes", "message"),
    [
        ("automatic", 2, "must be 'auto', a dict"),
        ("auto", 3, "multiclass"),
        ({"age": ("peak", 40)}, 3, "multiclass"),
        ({"colour": "auto"}, 2, "'colour', a categorical column"),
        ({"age": ("hill", 40)}, 2, r"must be \('peak', x\)"),
        ({"age": ("peak", np.nan)}, 2, "The peak of 'age'"),
    ],
)
def test_a_bad_shape_is_named(monotonic_cst, n_classes, message):
    with pytest.raises(ValueError, match=message):
        BoostedGPClassifier(monotonic_cst=monotonic_cst).fit(*mixed(100, n_classes))
