"""Plain NumPy evaluation of programs and models, for the kernels and the exports to match."""

import numpy as np

from skdssgp._model.features import CategoryFeature, MissingFeature
from skdssgp._model.operators import LIMIT, N_REGISTERS, Instruction, Op, squash


def _divide(r, v):
    with np.errstate(over="ignore"):
        return r / np.where(v == 0, 1.0, v)


def _power(r, c):
    c = np.clip(c, -32, 32)
    is_divisor = (c < 0) & (r == 0)
    with np.errstate(over="ignore", under="ignore"):
        size = np.where(is_divisor, 1.0, np.abs(r)) ** c
    return np.where((r < 0) & (c % 2 == 1) & ~is_divisor, -size, size)


MEANING = {
    Op.LOAD: lambda r, v, c: np.full_like(r, c),
    Op.ADD: lambda r, v, c: r + v,
    Op.SUB: lambda r, v, c: r - v,
    Op.MUL: lambda r, v, c: r * v,
    Op.ADD_SCALED: lambda r, v, c: r + c * v,
    Op.DIV: lambda r, v, c: _divide(r, v),
    Op.MIN: lambda r, v, c: np.minimum(r, v),
    Op.MAX: lambda r, v, c: np.maximum(r, v),
    Op.ABS: lambda r, v, c: np.abs(r),
    Op.ABOVE: lambda r, v, c: r + np.where(v > c, 1.0, 0.0),
    Op.BELOW: lambda r, v, c: r + np.where(v > c, 0.0, 1.0),
    Op.RAMP_ABOVE: lambda r, v, c: r + np.maximum(v - c, 0.0),
    Op.RAMP_BELOW: lambda r, v, c: r + np.maximum(c - v, 0.0),
    Op.GATE_ABOVE: lambda r, v, c: np.where(v > c, r, 0.0),
    Op.GATE_BELOW: lambda r, v, c: np.where(v > c, 0.0, r),
    Op.HINGE_ABOVE: lambda r, v, c: r * np.maximum(v - c, 0.0),
    Op.HINGE_BELOW: lambda r, v, c: r * np.maximum(c - v, 0.0),
    Op.LOG: lambda r, v, c: r + np.log(np.where(v == 0, 1.0, np.abs(v))),
    Op.SQRT: lambda r, v, c: r + np.sqrt(np.abs(v)),
    Op.EXP: lambda r, v, c: r + np.exp(np.clip(v, -700, 88)),
    Op.SIN: lambda r, v, c: r + np.sin(v),
    Op.COS: lambda r, v, c: r + np.cos(v),
    Op.TANH: lambda r, v, c: r + np.tanh(v),
    Op.POWER: lambda r, v, c: _power(r, c),
}


def run(instructions, inputs, n_rows):
    """The output of a sequence of instructions; `inputs` has one array for each input."""
    slots = [np.zeros(n_rows)] * N_REGISTERS + list(inputs)
    for op, target, source, constant in instructions:
        slots[target] = MEANING[op](slots[target], slots[source], constant).clip(-LIMIT, LIMIT)
    return slots[0]


def feature_values(feature, cells):
    x = np.asarray(cells[:, feature.column], dtype=np.float64)
    if isinstance(feature, MissingFeature):
        return np.isnan(x).astype(float)
    if isinstance(feature, CategoryFeature):
        codes = np.where(np.isnan(x), -2, x).astype(int)
        return np.array([*feature.values, feature.missing, feature.unseen])[codes]
    x = np.where(np.isnan(x), feature.fill, x)
    return (np.clip(x, feature.low, feature.high) - feature.centre) / feature.scale


def score(function, cells):
    """A scorer's score on a matrix of numbers and category codes."""
    inputs = [feature_values(feature, cells) for feature in function.features]
    total = np.full(len(cells), function.intercept)
    for program, weight in zip(function.programs, function.weights, strict=True):
        output = run(program.instructions, inputs, len(cells))
        inputs.append(squash(output))
        total = total + weight * (inputs[-1] if function.vote else output)
    return function.calibration(total) if function.calibration else total


def random_instructions(rng, length, n_inputs, ops=tuple(Op), n_registers=3):
    sources = [*range(n_registers), *range(N_REGISTERS, N_REGISTERS + n_inputs)]
    return [
        Instruction(
            Op(rng.choice(ops)),
            int(rng.integers(n_registers)),
            int(rng.choice(sources)),
            float(np.float32(rng.normal())),
        )
        for _ in range(length)
    ]


def centred_derivatives(rng, n_rows):
    """Random gradients that sum to zero, and Hessians."""
    g, h = rng.normal(size=n_rows), rng.random(n_rows)
    return g - h * g.sum() / h.sum(), h


def newton_gain(columns, g, h, ridge=0.0):
    """The fall in the quadratic loss from a Newton step on an intercept and some columns.

    The `ridge` is on the last column, in units of its mean square where it is not zero.
    """
    design = np.array([np.ones(len(g)), *columns], float)
    hessian, last = design * h @ design.T, design[-1]
    hessian[-1, -1] += ridge * hessian[-1, -1] / max(h @ (last != 0), 1e-300)
    return (design @ g) @ np.linalg.lstsq(hessian, design @ g)[0] / 2
