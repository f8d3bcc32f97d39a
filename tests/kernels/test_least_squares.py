"""The derivatives by a program's constants, and their fit, against plain references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares

from skdssgp._kernels.derivatives import Code
from skdssgp._model.operators import N_REGISTERS, WITH_CONSTANT, Instruction, Op
from skdssgp._symbolic.fitting.least_squares import FittingRows, Measurements
from tests import reference
from tests.problems import seeds

A, B = N_REGISTERS, N_REGISTERS + 1
N_ROWS = 45


def code_of(instructions, places):
    table = np.array(instructions, float).reshape(-1, 4)
    return Code(table[:, :3].astype(np.int64), table[:, 3].copy(), np.array(places, np.int64))


def outputs(instructions, X, places, constants):
    own = dict(zip(places, constants, strict=True))
    changed = [i._replace(constant=own.get(k, i.constant)) for k, i in enumerate(instructions)]
    return reference.run(changed, X, X.shape[1])


@pytest.mark.parametrize("op", Op)
@given(seeds, st.sampled_from([-2.0, -0.7, 1.3, 3.0]))
def test_outputs_and_derivatives_through_each_operator(op, seed, constant):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.normal(0, 3, (2, N_ROWS)), rng.normal(size=N_ROWS), rng.random(N_ROWS) + 0.1
    instructions = [
        Instruction(Op.ADD_SCALED, 0, A, 0.8),
        Instruction(Op.LOAD, 1, 0, 0.3),
        Instruction(Op.ADD_SCALED, 1, B, -1.1),
        Instruction(op, 0, 1, constant),
        Instruction(Op.MUL, 0, 1),
    ]
    # A whole power keeps the sign of its base and a real one does not, so it has no derivative.
    is_smooth = op in WITH_CONSTANT and not (op is Op.POWER and constant.is_integer())
    places = [0, 1, 2, 3][: 3 + is_smooth]
    sample, code = FittingRows(Measurements(X, y, weights)), code_of(instructions, places)
    loss, constants = sample.run(code, N_ROWS), code.constants[places]
    *jacobian, residuals, own = sample.tape.jacobian[: len(places) + 2, :N_ROWS]
    expected, roots = reference.run(instructions, X, N_ROWS), np.sqrt(weights / weights.mean())
    np.testing.assert_allclose(own, expected, rtol=1e-12, atol=1e-13)
    np.testing.assert_allclose(residuals, (y - expected) * roots, rtol=1e-11, atol=1e-12)
    assert loss == pytest.approx(np.average((y - expected) ** 2, weights=weights))
    for step, slopes in zip(1e-7 * np.eye(len(places)), jacobian, strict=True):
        high, low = (outputs(instructions, X, places, constants + s) for s in (step, -step))
        np.testing.assert_allclose(slopes, (high - low) / 2e-7 * roots, rtol=1e-4, atol=1e-4)


@given(seeds)
def test_the_fit_reaches_scipys_minimum(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.uniform(0.1, 5, (1, 100)), rng.random(100) + 0.1
    y = 3 * np.exp(-0.8 * X[0]) + 0.5 + rng.normal(0, 0.05, 100)
    instructions = [
        Instruction(Op.ADD_SCALED, 1, A, -rng.uniform(0.4, 1.5)),
        Instruction(Op.EXP, 2, 1),
        Instruction(Op.LOAD, 0, 0, rng.normal()),
        Instruction(Op.ADD_SCALED, 0, 2, rng.uniform(1.5, 6)),
    ]
    code = code_of(instructions, places := [0, 2, 3])
    FittingRows(Measurements(X, y, weights)).run(code, 100, 100, 1e-14)
    best = least_squares(
        lambda c: (y - outputs(instructions, X, places, c)) * weights**0.5, [-0.8, 0.5, 3]
    )
    np.testing.assert_allclose(code.constants[places], best.x, rtol=1e-4)


def test_a_program_that_overflows_has_an_infinite_loss_and_keeps_its_constants():
    code = code_of([Instruction(Op.LOAD, 0, 0, 1e30), *[Instruction(Op.MUL, 0, 0)] * 5], [0])
    sample = FittingRows(Measurements(np.ones((1, 9)), np.arange(9.0), np.ones(9)))
    assert sample.run(code, 9, 10, 1e-3) == np.inf and code.constants[0] == 1e30
