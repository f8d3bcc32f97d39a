"""Both interpreters against the plain reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skdssgp._evolution.workspace import stack
from skdssgp._model.model import DecisionFunction
from skdssgp._model.operators import N_REGISTERS, Instruction, Op
from skdssgp._model.program import Program
from skdssgp._training.prediction.predictor import PackedFunction
from tests import reference
from tests.problems import EDGES, EXPONENTS, loaded, problem_of, seeds

# The operators whose last bit is the same in every library.
EXACT = tuple(op for op in Op if op not in (Op.LOG, Op.EXP, Op.SIN, Op.COS, Op.TANH, Op.POWER))


@given(seeds, st.integers(0, 12), st.integers(1, 150))
def test_search_interpreter_matches_the_reference(seed, length, n_rows):
    rng = np.random.default_rng(seed)
    # Powers of two keep float32 close to exact, so that no comparison falls the other way.
    X = rng.choice([-2, -1, -0.5, 0, 0.5, 1, 4], (n_rows, 3))
    instructions = [
        i._replace(constant=round(i.constant * 4) / 4)
        for i in reference.random_instructions(rng, length, 3, EXACT)
    ]
    outputs = loaded(X).outputs(*stack([Program(tuple(instructions))]), n_rows)
    np.testing.assert_allclose(
        outputs[0], reference.run(instructions, X.T, n_rows), rtol=1e-4, atol=1e-5
    )


@given(seeds, st.integers(0, 60), st.sampled_from("CF"), st.sampled_from([np.float32, np.float64]))
def test_prediction_equals_the_reference(seed, length, order, dtype):
    rng = np.random.default_rng(seed)
    X = np.array(
        rng.choice([*EDGES[:-1], np.nan, *rng.normal(size=9)], (70, 3)), dtype, order=order
    )
    problem = problem_of(X)
    function = DecisionFunction(
        problem.features,
        (Program.of(reference.random_instructions(rng, length, 3, EXACT)),),
        (1.0,),
    )
    np.testing.assert_array_equal(
        PackedFunction(function).raw(problem.table), reference.score(function, X)
    )


@given(seeds, st.integers(0, 8))
def test_a_product_of_factors_equals_the_reference(seed, n_more):
    rng = np.random.default_rng(seed)
    X = rng.choice([*EDGES[:-1], np.nan, *rng.normal(size=9)], (70, 3))
    first = rng.choice([Op.ADD, Op.ABOVE, Op.BELOW, Op.RAMP_ABOVE, Op.RAMP_BELOW])
    factors = [Op.MUL, Op.GATE_ABOVE, Op.GATE_BELOW, Op.HINGE_ABOVE, Op.HINGE_BELOW]
    code = [
        Instruction(Op(op), 0, N_REGISTERS + int(rng.integers(3)), float(rng.choice([-1, 0, 0.3])))
        for op in (first, *rng.choice(factors, n_more))
    ]
    problem = problem_of(X)
    packed = PackedFunction(
        function := DecisionFunction(problem.features, (Program.of(code),), (1.0,))
    )
    assert packed.terms["product"].all()
    np.testing.assert_array_equal(packed.raw(problem.table), reference.score(function, X))


@pytest.mark.parametrize("op", Op)
def test_every_operator_stays_finite_at_its_edges(op):
    X = np.array([[a, b] for a in EDGES for b in EDGES])
    problem = problem_of(X)
    program = Program.of(
        [Instruction(Op.ADD, 0, N_REGISTERS), Instruction(op, 0, N_REGISTERS + 1, 1.0)]
    )
    function = DecisionFunction(problem.features, (program,), (1.0,))
    scores = PackedFunction(function).raw(problem.table)
    assert np.isfinite(scores).all()
    np.testing.assert_allclose(
        scores, reference.score(function, X), rtol=0 if op in EXACT else 1e-14
    )


def test_division_by_zero_leaves_the_register():
    problem = problem_of(np.array([[3.0, 0.0], [3.0, 2.0]]))
    program = Program.of(
        [Instruction(Op.ADD, 0, N_REGISTERS), Instruction(Op.DIV, 0, N_REGISTERS + 1)]
    )
    assert PackedFunction(DecisionFunction(problem.features, (program,), (1.0,))).raw(
        problem.table
    ).tolist() == [3, 1.5]


def test_equation_9():
    X = np.array([[-800], [-3], [0], [1e-12], [np.log(3)], [800]])
    problem, program = problem_of(X), Program.of([Instruction(Op.ADD, 0, N_REGISTERS)])
    squashed = PackedFunction(
        DecisionFunction(problem.features, (program,), (1.0,), vote=True)
    ).raw(problem.table)
    assert squashed[4] == pytest.approx(0.5)  # 2 / (1 + 1/3) - 1
    np.testing.assert_allclose(squashed, np.tanh(X[:, 0] / 2), rtol=1e-14)


@pytest.mark.parametrize("op", [Op.LOG, Op.SQRT, Op.EXP, Op.SIN, Op.COS, Op.TANH])
@given(seeds)
def test_the_functions_are_accurate_in_both_precisions(op, seed):
    rng = np.random.default_rng(seed)
    X = np.float32(rng.normal(size=(200, 1)) * 10 ** rng.uniform(-8, rng.choice([1, 30]), (200, 1)))
    X, program = (
        np.append(X, 1 + X[:50] / 1e30, axis=0),
        Program.of([Instruction(op, 0, N_REGISTERS)]),
    )
    expected, problem = reference.run(program.instructions, X.T.astype(float), 250), problem_of(X)
    function = DecisionFunction(problem.features, (program,), (1.0,))
    np.testing.assert_allclose(PackedFunction(function).raw(problem.table), expected, rtol=2e-15)
    searched = loaded(X).outputs(*stack([program]), 250)[0].clip(max=1e38)
    np.testing.assert_allclose(searched, expected, rtol=1e-6, atol=1e-37)


def powers(bases, exponent):
    """The powers of some numbers in prediction, and in the search."""
    X = np.array(bases, float)[:, None]
    code = [Instruction(Op.ADD, 0, N_REGISTERS), Instruction(Op.POWER, 0, 0, float(exponent))]
    problem, program = problem_of(X), Program.of(code)
    function = DecisionFunction(problem.features, (program,), (1.0,))
    searched = loaded(X).outputs(*stack([program]), len(X))[0]
    return PackedFunction(function).raw(problem.table), searched


@pytest.mark.parametrize("exponent", EXPONENTS)
def test_a_power_is_finite_and_matches_the_reference(exponent):
    moderate = [-7.0, -1.5, -1, -0.25, 0, 0.1, 0.5, 1, 3]
    bases = np.array([*moderate, *EDGES]).clip(-1e38, 1e38)
    expected = reference.MEANING[Op.POWER](bases, None, exponent).clip(-1e38, 1e38)
    np.testing.assert_allclose(powers(bases, exponent)[0], expected, rtol=1e-15)
    searched = powers(moderate, exponent)[1]
    np.testing.assert_allclose(searched, expected[: len(moderate)], rtol=1e-6, atol=1e-37)


@pytest.mark.parametrize(
    ("base", "exponent", "expected"),
    [(-2, 3, -8), (-2, -1, -0.5), (-3, 2, 9), (-4, 1.5, 8), (0, 0.3, 0), (0, -2, 1), (0, 0, 1)],
)
def test_the_usual_powers_are_exact(base, exponent, expected):
    assert np.ravel(powers([base], exponent)).tolist() == [expected] * 2
