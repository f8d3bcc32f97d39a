"""Monotonic and interaction constraints, and the limits on terms and their support."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from skdssgp import BoostedGPClassifier, BoostedGPRegressor
from skdssgp._additive.constraints.support import are_supported
from skdssgp._data import open_source, read_training_table
from skdssgp._formula.signs import weight_sign
from skdssgp._model.constraints import Constraints
from skdssgp._model.features import NumericFeature
from skdssgp._model.operators import N_REGISTERS, Instruction, Op
from skdssgp._model.program import Program
from tests import reference
from tests.helpers import mixed
from tests.problems import seeds

both_kinds = pytest.mark.parametrize("kind", [BoostedGPClassifier, BoostedGPRegressor])


def wavy(kind, n_rows=1500, seed=0):
    """A target that both rises and falls with a and b, alone and with other columns."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(1, 5, (n_rows, 4)), columns=[*"abcd"])
    X["kind"] = rng.choice([*"xyz"], n_rows)
    score = X.a + 2 * np.sin(3 * X.a) + 2 * (X.a - 3) * (X.c - 3) + 6 * X.d / X.b
    score += (X.b - 3) * np.where(X.kind == "x", 2, -1) - 10
    noisy = score + 0.3 * rng.normal(size=n_rows)
    return X, noisy if kind is BoostedGPRegressor else rng.random(n_rows) < expit(2 * score)


def raw_score(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def slopes(model, column, reach):
    """The score's changes along one column, on rows that training never had."""
    rng = np.random.default_rng(1)
    rows = pd.DataFrame(rng.uniform(-reach, reach, (300, 4)), columns=[*"abcd"])
    rows = rows.mask(rng.random(rows.shape) < 0.1).assign(kind=rng.choice([*"xyzxyzw"], 300))
    grid = np.concatenate([[-1e6, -50, 0], np.linspace(0.5, 5.5, 40), [50, 1e6]])
    many = rows.loc[rows.index.repeat(len(grid))].assign(**{column: np.tile(grid, 300)})
    return np.diff(raw_score(model, many).reshape(300, -1))


@both_kinds
@pytest.mark.parametrize("clip", [True, False])
@pytest.mark.slow
def test_the_score_is_monotone_on_any_row(kind, clip):
    X, y = wavy(kind)
    model = kind(monotonic_cst={"a": 1, "b": -1}, clip=clip, random_state=0).fit(X, y)
    for own in model, model.pruned(6):
        assert slopes(own, "a", 8).min() >= 0 and slopes(own, "b", 8).max() <= 0
    assert slopes(model, "a", 8).max() > 0 > slopes(model, "b", 8).min()
    assert model.score(*wavy(kind, seed=1)) > 0.65


def test_a_warm_start_drops_the_terms_that_a_new_constraint_forbids():
    X, y = wavy(BoostedGPRegressor)
    model = BoostedGPRegressor(max_instructions=40, warm_start=True, random_state=0).fit(X, y)
    assert slopes(model, "a", 5).min() < 0
    model.set_params(monotonic_cst=[1, 0, 0, 0, 0], max_rounds=3).fit(X, y)
    assert slopes(model, "a", 5).min() >= 0


def test_the_allowed_side_is_found_beside_a_larger_forbidden_one():
    x = np.random.default_rng(0).uniform(-3, 1, (2000, 1))
    y = np.where(x[:, 0] > 0, 3 * x[:, 0], np.maximum(-2 * x[:, 0] - 4, 0))
    low, high = BoostedGPRegressor(monotonic_cst=[1], random_state=0).fit(x, y).predict([[0], [1]])
    assert high - low > 2


@settings(max_examples=300)
@given(seeds, st.integers(1, 5))
def test_a_proven_sign_holds_on_every_row(seed, length):
    rng = np.random.default_rng(seed)
    ranges = [sorted(rng.choice([-3.0, -1.0, 0.0, 0.5, 2.0], 2, replace=False)) for _ in range(2)]
    features = [NumericFeature(k, 0.0, *own, 0.0, 1.0) for k, own in enumerate(ranges)]
    sources = [0, 1, N_REGISTERS, N_REGISTERS, N_REGISTERS + 1]
    code = [
        Instruction(
            Op(rng.integers(len(Op))),
            int(rng.random() < 0.2),
            int(rng.choice(sources)),
            rng.normal(),
        )
        for _ in range(length)
    ]
    program = Program.of([Instruction(Op.ADD, 0, N_REGISTERS + rng.integers(2)), *code])
    if (sign := weight_sign(program, features, Constraints(rising=(0,)))) is not None:
        a, b = np.meshgrid(*(np.union1d(np.linspace(*own, 30), np.clip(0, *own)) for own in ranges))
        steps = np.diff(
            reference.run(program.instructions, [a.ravel(), b.ravel()], a.size).reshape(a.shape)
        )
        assert (sign * steps >= 0).all() if sign else not steps.any()


def test_pairwise_terms_and_their_number():
    X, y = wavy(BoostedGPRegressor)
    model = BoostedGPRegressor(interaction_cst="pairwise", max_terms=7, random_state=0)
    terms = model.fit(X, y + X.a * X.c * X.d).terms_
    assert max(map(len, terms["columns"])) == 2 and len(terms["text"]) == 7


@both_kinds
def test_every_condition_and_term_has_its_support(kind):
    X, y = wavy(kind)
    X.loc[:39, "kind"], X.loc[40:79, "d"] = "rare", np.nan
    y = np.where((X.kind == "rare") | X.d.isna() | (X.c > 4.9), y.max(), y)
    weights = np.where(X.c > 4.9, 5.5, 1)
    model = kind(min_support=150, random_state=0).fit(X, y, weights)
    terms = model.terms_
    assert terms["support"].tolist() == np.count_nonzero(model.transform(X), axis=0).tolist()
    assert terms["support"].min() >= 150 and not re.search("rare|missing", "".join(terms["text"]))
    conditions = re.findall(r"(?:^|\()([a-d]) (?:>|<=) ([\d.]+)", "\n".join(terms["text"]), re.M)
    sides = [(X[name].fillna(3) > float(cut)).sum() for name, cut in conditions]
    assert 150 <= min(sides) <= max(sides) <= len(X) - 150


def test_support_is_counted_on_both_sides_of_each_condition_and_in_the_term():
    x, table = N_REGISTERS, read_training_table(open_source(np.arange(100.0)[:, None]), None)
    codes = [
        [(Op.ABOVE, 0, x, 89.0)],
        [(Op.ABOVE, 0, x, 90.0)],
        [(Op.ABOVE, 0, x, 8.0)],
        [(Op.ABOVE, 0, x, 40.0), (Op.GATE_BELOW, 0, x, 49.0)],
        [(Op.SQRT, 1, x, 0.0), (Op.RAMP_ABOVE, 0, 1, 2.0)],
        [(Op.SQRT, 1, x, 0.0), (Op.RAMP_ABOVE, 0, 1, 3.0)],
    ]
    programs = [Program.of(Instruction(*i) for i in code) for code in codes]
    supported = are_supported(table, (NumericFeature.unscaled(0, 0.0),), programs, 10)
    assert supported.tolist() == [True, False, False, False, False, True]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"monotonic_cst": {"agee": 1}}, "'agee', which is not a column"),
        ({"monotonic_cst": {"age": 2}}, "-1, 0 or 1; got 2 for 'age'"),
        ({"monotonic_cst": {"colour": 1}}, "'colour', a categorical column"),
        ({"monotonic_cst": [1, 0]}, "2 entries, but X has 5"),
        ({"monotonic_cst": "age"}, "a dict or an array"),
        ({"interaction_cst": "none"}, "'no_interactions', 'pairwise' or a list of lists"),
        ({"interaction_cst": ["age", "income"]}, "list of lists"),
        ({"interaction_cst": [[0, 9]]}, "has 9, which is not a column"),
        ({"max_terms": 0}, "max_terms must be"),
        ({"min_support": 0.1}, "min_support must be an integer"),
    ],
)
def test_bad_constraints_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        BoostedGPClassifier(**parameters).fit(*mixed(100))


def test_more_than_two_classes_have_no_order():
    with pytest.raises(ValueError, match="not supported for multiclass"):
        BoostedGPClassifier(monotonic_cst={"age": 1}).fit(*mixed(100, 3))
