"""Plain NumPy evaluation of programs and models, for the kernels and the exports to match."""

import numpy as np

from skdssgp._model.features import CategoryFeature, MissingFeature
from skdssgp._model.operators import N_REGISTERS, Instruction, Op, apply, squash


def run(instructions, inputs, n_rows):
    """The output of a sequence of instructions; `inputs` has one array for each input."""
    slots = [np.zeros(n_rows)] * N_REGISTERS + list(inputs)
    for op, target, source, constant in instructions:
        slots[target] = apply(op, slots[target], slots[source], constant)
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


def score(scorer, cells):
    """A scorer's score on a matrix of numbers and category codes."""
    inputs = [feature_values(feature, cells) for feature in scorer.features]
    total = np.full(len(cells), scorer.bias)
    for program, weight in zip(scorer.programs, scorer.weights, strict=True):
        output = run(program.instructions, inputs, len(cells))
        inputs.append(squash(output))
        total = total + weight * (inputs[-1] if scorer.vote else output)
    return scorer.calibration(total) if scorer.calibration else total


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
