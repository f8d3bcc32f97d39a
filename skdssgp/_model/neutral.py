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
    feature = operand_feature(instruction, features)
    if not isinstance(feature, CategoryFeature) or not feature.shares:
        return None
    if feature.missing and feature.unseen:
        return None
    values = np.array([*feature.all_values, 0.0])
    factors = _factors(instruction, values)
    at_zero = float(factors[-1])
    mean = math.fsum(factors[:-1] * feature.shares) / math.fsum(feature.shares)
    return NeutralFactor(at_zero, correction=significant(mean - at_zero, digits=3))


def factor_table(instruction: Instruction, features: Sequence[Feature]) -> CategoryFeature | None:
    """Return the factor of each category, if the instruction has a threshold on categories."""
    feature = operand_feature(instruction, features)
    if instruction.op not in WITH_THRESHOLD or not isinstance(feature, CategoryFeature):
        return None
    values = np.array(feature.all_values)
    factors = _factors(instruction, values)
    if neutral := neutral_factor(instruction, features):
        factors[values == 0] = neutral.at_zero + neutral.correction
    *known, missing, unseen = (factors + 0.0).tolist()
    return CategoryFeature(feature.column, tuple(known), missing, unseen)


def _factors(instruction: Instruction, values: Floats) -> Floats:
    """Return the factor of each value: what the instruction makes of a register of 0, or of 1."""
    operator = OPERATORS[instruction.op]
    register = 1.0 if operator.multiplies else 0.0
    return operator.formula(ArrayArithmetic, register, values, instruction.constant)
