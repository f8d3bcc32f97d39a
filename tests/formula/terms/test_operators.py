"""Users' own operators, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, CascadeGPClassifier, DSSGPClassifier
from skdssgp._formula.terms.operators import parse_function_set
from skdssgp._model.operators import N_REGISTERS, Instruction, Op
from tests import reference
from tests.formula.terms.test_language import a, b, compiled, nonzero
from tests.helpers import linear
from tests.problems import seeds

DEFINITIONS = {
    "hill(x, k) = x / (x + k)": lambda x, k: x / nonzero(x + k),
    "logistic(x) = 1 / (1 + exp(-x))": lambda x: 1 / (1 + np.exp(-x)),
    " line ( y,lambda ,x )=2 * (x - 1) - y * lambda**3": lambda y, k, x: 2 * (x - 1) - y * k**3,
    "kink(x, k) = max(x - 0.5, 0) * (0 < k <= 1)": lambda x, k: (
        np.maximum(x - 0.5, 0) * ((k > 0) & (k <= 1))
    ),
    "dose(x, k) = hill(x**2, abs(k) + 1) * logistic(x)": lambda x, k: (
        x**2 / (x**2 + abs(k) + 1) / (1 + np.exp(-x))
    ),
}
OPERATORS = parse_function_set(DEFINITIONS).operators


def test_names_and_definitions_are_told_apart():
    ops, (hill,) = parse_function_set(["mul", "hill(x, k) = x / (x + k)", "add"])
    assert ops == (Op.ADD, Op.MUL)
    assert (hill.name, hill.arity, len(hill.template), hill.n_registers) == ("hill", 2, 4, 2)


@settings(max_examples=200)
@given(seeds, st.sampled_from([*zip(OPERATORS, DEFINITIONS.values(), strict=True)]))
def test_a_call_computes_its_formula_and_spares_other_registers(seed, pair):
    (operator, function), rng = pair, np.random.default_rng(seed)
    X, order = rng.normal(size=(N_REGISTERS, 20)), rng.permutation(N_REGISTERS).tolist()
    free, kept = order[: operator.n_registers], order[operator.n_registers :]
    sources = rng.choice([*kept, N_REGISTERS, N_REGISTERS + 1], operator.arity).tolist()
    code = [Instruction(Op.ADD, r, N_REGISTERS + r) for r in order]
    code += operator.inlined(sources, free)

    def register(r):
        move = [Instruction(Op.LOAD, 0), Instruction(Op.ADD, 0, r)] if r else []
        return reference.run(code + move, X, 20)

    expected = function(*(X[source % N_REGISTERS] for source in sources))
    np.testing.assert_allclose(register(free[0]), expected, rtol=1e-12, atol=1e-12)
    np.testing.assert_array_equal([*map(register, kept)], X[kept])


@pytest.mark.parametrize(("sources", "registers"), [([8], [0, 1]), ([8, 9], [0]), ([1, 9], [0, 1])])
def test_a_call_needs_its_arguments_and_free_registers(sources, registers):
    with pytest.raises(ValueError, match="hill needs 2 sources and 2 other registers"):
        OPERATORS[0].inlined(sources, registers)


def test_a_term_may_call_them():
    hill, logistic, line, _, dose = DEFINITIONS.values()
    assert compiled("hill(a, b)", operators=OPERATORS)[1:] == ("a / (a + b)", 4)
    text = "b * hill(a * b, 2.5) - hill(hill(b, 1), logistic(a)) + line(a, 2, a + b) * dose(b, a)"
    expected = b * hill(a * b, 2.5) - hill(hill(b, 1), logistic(a)) + line(a, 2, a + b) * dose(b, a)
    np.testing.assert_allclose(compiled(text, operators=OPERATORS)[0], expected)
    with pytest.raises(ValueError, match="hill takes two arguments"):
        compiled("hill(a)", operators=OPERATORS)


@pytest.mark.parametrize(
    ("function_set", "message"),
    [
        ("f(x) = x", "must be a sequence of names"),
        ([], "one or more of 'add'"),
        (["plus", "f(x) = x"], "one or more of 'add'"),
        ([np.tanh], "one or more of 'add'"),
        (["add", "f(x)"], r"function_set\[1\]: Expected a definition"),
        (["f = x"], "Expected a definition"),
        (["f(x) == x"], "Expected a definition"),
        (["f() = 1"], "one or more arguments"),
        (["f(x, 2) = x"], "each of one word"),
        (["f(x) ="], "character 7: .* found the end"),
        (["f(x) = x + y"], "character 12: The arguments are x; not 'y'"),
        (["f(x) = erf(x)"], "character 8: The functions are .* not 'erf'"),
        (["f(x) = x / 0"], "Division by zero"),
        (["f(x) = missing(x)"], "only numbers"),
        (["f(x) = x == 'a'"], "only numbers"),
        (["f(x, y) = x"], "does not use the argument y"),
        (["f(x, x) = x"], "the same name"),
        (["f(x) = 1 + f(x)"], "calls itself"),
        (["f(x) = g(x)", "g(x) = f(x)"], "calls g, which must be defined before it"),
        (["f(x) = x", "f(y) = -y"], r"function_set\[1\]: f is already defined"),
        (["exp(x) = x"], "'exp' is built in"),
        (["mul(x, y) = x * y"], "'mul' is built in"),
        (["f(a, b, c, d, e) = a"], "at most 4 arguments"),
        (["f(x) = x" + " + x" * 32], "at most 32 instructions, not 33"),
        (["f(x) = x" + " * (x + x" * 4 + ")" * 4], "at most 8 arguments and unfinished parts"),
        (["f(x) = " + "(0 < " * 19 + "x" + " < 1)" * 19], "at most"),
        (["f(x) = " + " " * 10**6], "at most 1,000 characters"),
        ([f"f{k}(x) = x" for k in range(33)], "at most 32 operators"),
        (["f0(x) = x * x", *(f"f{k + 1}(x) = f{k}(x) * f{k}(x)" for k in range(30))], "at most"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_function_set_is_refused_with_its_cause(function_set, message):
    with pytest.raises(ValueError, match=message):
        parse_function_set(function_set)


@pytest.mark.parametrize(
    "kind", [BoostedGPClassifier, BoostedGPRegressor, CascadeGPClassifier, DSSGPClassifier]
)
def test_other_estimators_name_the_one_that_searches_them(kind):
    with pytest.raises(ValueError, match="Only DSSGPRegressor"):
        kind(function_set=["add", "hill(x, k) = x / (x + k)"]).fit(*linear(50))
