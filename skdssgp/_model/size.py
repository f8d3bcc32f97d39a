"""The size of a term: what a reader has to read of it."""

from collections.abc import Sequence
from typing import TypeGuard

from .features import CategoryFeature, Feature, operand_feature
from .neutral import factor_table
from .program import Program

NAMES_PER_INSTRUCTION = 10


def names_many(f: Feature | None) -> TypeGuard[CategoryFeature]:
    """Return whether an instruction on a feature may count as more than one."""
    return isinstance(f, CategoryFeature) and len(f.values) > NAMES_PER_INSTRUCTION


def term_size(program: Program, features: Sequence[Feature]) -> int:
    """Return a term's instructions. One that names categories counts once for about every ten."""
    size = len(program)
    for instruction in program.instructions:
        f = operand_feature(instruction, features)
        if names_many(f):
            table = factor_table(instruction, features) or f
            size += max(int(table.n_named / NAMES_PER_INSTRUCTION + 0.5) - 1, 0)
    return size
