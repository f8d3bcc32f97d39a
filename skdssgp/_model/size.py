"""The size of a term: what a reader has to read of it."""

from collections.abc import Sequence
from typing import TypeGuard

from .features import CategoryFeature, Feature, operand_feature
from .neutral import factor_table
from .program import Program

# To a reader, this many categories in a list are as much as one instruction.
NAMES_PER_INSTRUCTION = 10


def has_many_categories(feature: Feature | None) -> TypeGuard[CategoryFeature]:
    """Return whether a feature has so many categories that reading it may add to a term's size."""
    return isinstance(feature, CategoryFeature) and len(feature.values) > NAMES_PER_INSTRUCTION


def term_size(program: Program, features: Sequence[Feature]) -> int:
    """Return a term's instructions. One that names categories counts once for about every ten."""
    size = len(program)
    for instruction in program.instructions:
        feature = operand_feature(instruction, features)
        if has_many_categories(feature):
            table = factor_table(instruction, features) or feature
            size += max(int(table.n_named / NAMES_PER_INSTRUCTION + 0.5) - 1, 0)
    return size
