"""Neutral cells: categories that training says nothing of.

Such a cell has the value 0, which is neutral in arithmetic. An instruction with a threshold would
put it on one side, so there it gets the mean of that instruction's factor over the training rows.
The factor is what the instruction adds to its register, or multiplies it by.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._utils.decimals import significant
from .._utils.typing import Floats
from .arithmetic import ArrayArithmetic
from .features import CategoryFeature, Feature, operand_feature
from .operators import OPERATORS, WITH_THRESHOLD, Instruction


class NeutralFactor(NamedTuple):
    """The factor of a neutral cell: ``at_zero``, which the value 0 has, plus a ``correction``."""

    at_zero: float
    correction: float


def neutral_factor(instruction: Instruction, features: Sequence[Feature]) -> NeutralFactor | None:
    """Return the instruction's factor for a neutral cell, or None if it needs none of its own."""
    if instruction.op not in WITH_THRESHOLD:
        return None
    f = operand_feature(instruction, features)
    if not isinstance(f, CategoryFeature) or not f.shares or (f.missing and f.unseen):
        return None
    factors = _factors(instruction, np.array([*f.values, f.missing, f.unseen, 0.0]))
    mean = math.fsum(factors[:-1] * f.shares) / math.fsum(f.shares)
    return NeutralFactor(float(factors[-1]), significant(mean - factors[-1], 3))


def factor_table(instruction: Instruction, features: Sequence[Feature]) -> CategoryFeature | None:
    """Return the factor of each category, if the instruction has a threshold on categories."""
    f = operand_feature(instruction, features)
    if instruction.op not in WITH_THRESHOLD or not isinstance(f, CategoryFeature):
        return None
    values = np.array([*f.values, f.missing, f.unseen])
    factors = _factors(instruction, values)
    if neutral := neutral_factor(instruction, features):
        factors[values == 0] = neutral.at_zero + neutral.correction
    *known, missing, unseen = (factors + 0.0).tolist()
    return CategoryFeature(f.column, tuple(known), missing, unseen)


def _factors(instruction: Instruction, values: Floats) -> Floats:
    row = OPERATORS[instruction.op]
    return row.formula(ArrayArithmetic, float(row.multiplies), values, instruction.constant)
