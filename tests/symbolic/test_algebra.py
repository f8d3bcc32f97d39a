"""Whatever is done to a formula, it stays the same function."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from skdssgp._model.operators import N_REGISTERS, Instruction, Op
from skdssgp._model.program import Program
from skdssgp._symbolic.fitting.least_squares import Fit, FittingRows, Measurements
from skdssgp._symbolic.formulas.algebra import normalised
from skdssgp._symbolic.formulas.compiling import weighted_program, whole_program
from skdssgp._symbolic.formulas.costs import Costs
from skdssgp._symbolic.formulas.decompiling import formula_of
from skdssgp._symbolic.formulas.formula import Number, TooLargeError, free_parts, with_numbers
from skdssgp._symbolic.formulas.rewriting import shortest_form
from skdssgp._symbolic.search.relaxing import Relaxer
from tests import reference
from tests.problems import seeds
from tests.symbolic.formulas import evaluate, inputs, random_formula, vocabulary

A, B = N_REGISTERS, N_REGISTERS + 1
COSTS = Costs.for_table(1000, 1e4, 3)


def case(seed, depth=2):
    rng = np.random.default_rng(seed)
    formula, X = random_formula(rng, depth), inputs(rng)
    expected = evaluate(formula, X)
    assume(np.abs(expected).max() < 1e6)
    return formula, X, expected


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-8, atol=1e-8)


@given(seeds, st.booleans())
def test_a_compiled_formula(seed, has_power):
    formula, X, expected = case(seed, 1)
    program, weight, intercept = weighted_program(formula, has_power)
    assert_close(intercept + weight * reference.run(program.instructions, X, 20), expected)
    whole = whole_program(formula, has_power)
    assert_close(reference.run(whole.instructions, X, 20), expected)
    assert_close(evaluate(formula_of(whole), X), expected)


@given(seeds)
def test_the_normal_form_and_the_shortest(seed):
    formula, X, expected = case(seed)
    assert_close(evaluate(normal := normalised(formula), X), expected)
    assert_close(evaluate(shortest := shortest_form(normal, COSTS), X), expected)
    assert COSTS.of_formula(shortest) <= COSTS.of_formula(normal)


@given(seeds)
def test_a_fit_has_the_free_parts_in_their_order(seed):
    formula, X, _ = case(seed, 1)
    factors = iter(1 + np.arange(1, 99) / 1000)
    owners = [*free_parts(formula)]
    values = [own[0].value if isinstance(own[0], Number) else own[1].value for own in owners]
    formula = with_numbers(formula, (Number(v * next(factors), True) for v in values))
    sample = FittingRows(Measurements(X, np.zeros(20), np.ones(20)))
    assert_close(sample.outputs(formula), evaluate(formula, X))
    assert_close(evaluate(Fit(sample, formula).formula(), X), evaluate(formula, X))


@given(seeds)
def test_freeing_the_numbers(seed):
    formula, X, expected = case(seed, 1)
    sample = FittingRows(Measurements(X, expected, np.ones(20)))
    relaxer = Relaxer(sample, vocabulary(), paired=[0, 1, 2])
    assert_close(evaluate(relaxer.all_dense(relaxer.relaxed(formula)), X), expected)


@pytest.mark.parametrize("op", Op)
def test_each_operator_as_a_formula(op):
    X = np.random.default_rng(0).normal(size=(2, 50))
    code = [Instruction(Op.ADD, 0, A), Instruction(Op.MUL, 0, 0), Instruction(op, 0, B, 0.5)]
    compiled = whole_program(formula_of(Program.of(code)), True)
    assert_close(reference.run(compiled.instructions, X, 50), reference.run(code, X, 50))


def test_a_program_that_doubles_its_formula_is_refused_early():
    steps = [Instruction(Op.SIN, 0, 0)] * 100
    with pytest.raises(TooLargeError):
        formula_of(Program.of([Instruction(Op.ADD, 0, A), *steps]))
