"""The user's columns, and the program inputs made from them, as plain data.

A table hands over each cell as a number: NaN if it is missing, and in a categorical column the
index into ``Column.categories``, or -1 for any other category.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Self

import numpy as np

from .._utils.typing import Floats
from .categories import CategoryIndex
from .operators import LIMIT, N_REGISTERS, Instruction

# Scaled values are clipped here, so that a product of three still fits in float32.
MAX_SCALED = 1e12
# In a sum of terms, a table gives up to this many categories a value each. More are grouped.
MAX_UNGROUPED = 20
# A cell that fewer rows have may be one person's, so no model keeps it and no warning shows it.
MIN_SHARED_ROWS = 3


class Kind(Enum):
    """What a column's cells are. Dates and durations are numbers of seconds."""

    NUMBER = "number"
    BOOLEAN = "boolean"
    TEXT = "text"
    # Dates count from 1970-01-01 00:00, on the wall clock without a zone, and in UTC with one.
    DATE = "date"
    ZONED = "zoned"
    # A time of day is the duration since midnight.
    DURATION = "duration"

    @property
    def is_temporal(self) -> bool:
        return self in (Kind.DATE, Kind.ZONED, Kind.DURATION)


@dataclass(frozen=True)
class Column:
    """A column of the user's table.

    ``categories`` are sorted, and None unless the column is categorical. They are text in a column
    of that kind, and else floats. Any ``order`` lists their codes from the lowest up.
    """

    name: str
    categories: tuple[str, ...] | tuple[float, ...] | None = None
    kind: Kind = Kind.NUMBER
    order: tuple[int, ...] = ()

    @property
    def has_order(self) -> bool:
        """Whether the cells are numbers or ordered categories."""
        return self.categories is None or bool(self.order)

    def ranks(self, cells: Floats) -> Floats:
        """Return each cell's place in the order of the categories; NaN if it has none."""
        by_code = np.append(np.argsort(self.order), np.nan)
        return by_code[np.nan_to_num(cells, nan=-1).astype(np.intp)]

    def at_rank(self, rank: float) -> str | float:
        """Return the category at a place in the order."""
        return (self.categories or ())[self.order[int(rank)]]

    @property
    def is_text(self) -> bool:
        return self.kind is Kind.TEXT

    @cached_property
    def index(self) -> CategoryIndex:
        """The lookup from a cell to its category."""
        return CategoryIndex(self.categories or ())


class Naming(Enum):
    """How the training table labelled its columns. Without names, they are x0, x1 and so on."""

    NONE = "none"
    # A frame's default labels 0, 1, 2 and so on.
    POSITIONS = "positions"
    NAMES = "names"

    def labels(self, names: Sequence[str]) -> Sequence[str]:
        """Return, as text, the labels by which a frame has the columns of these names."""
        if self is Naming.NONE:
            return ()
        return names if self is Naming.NAMES else [str(k) for k in range(len(names))]


@dataclass(frozen=True)
class NumericFeature:
    """``(clip(x, low, high) - centre) / scale``, where a missing ``x`` reads as ``fill``."""

    column: int
    fill: float
    low: float
    high: float
    centre: float
    scale: float

    @classmethod
    def unscaled(cls, column: int, fill: float) -> Self:
        """Return the feature that only fills in missing cells."""
        return cls(column, fill, low=-LIMIT, high=LIMIT, centre=0.0, scale=1.0)

    def unclipped(self) -> Self:
        """Return the feature with the widest range that the search can compute with."""
        # These bounds keep both ends, and the distance between them, within float64.
        reach = min(MAX_SCALED * self.scale, 8e307)
        return replace(
            self, low=max(self.centre - reach, -1.7e308), high=min(self.centre + reach, 1.7e308)
        )

    @property
    def is_clipped(self) -> bool:
        """Whether the range is clearly narrower than that of `unclipped`."""
        return self.is_scaled and self.high / 2 - self.low / 2 < 0.9 * MAX_SCALED * self.scale

    @property
    def is_scaled(self) -> bool:
        return self != self.unscaled(self.column, self.fill)


@dataclass(frozen=True)
class MissingFeature:
    """A flag for the missing cells of a numeric column. Only exports have other values in it."""

    column: int
    present: float = 0.0
    missing: float = 1.0


@dataclass(frozen=True)
class CategoryFeature:
    """A lookup table: a value for each category, one for missing cells, one for unseen ones.

    ``shares`` are the parts of the training weight that have each of those values, in that order.
    Where they are given, the value 0 is kept for cells that training says nothing of; see
    `neutral`.
    """

    column: int
    values: tuple[float, ...]
    missing: float
    unseen: float
    shares: tuple[float, ...] = ()

    @property
    def all_values(self) -> tuple[float, ...]:
        """The value of each category, then that of a missing cell, and that of an unseen one."""
        return *self.values, self.missing, self.unseen

    @cached_property
    def lookup(self) -> Floats:
        """The ``values`` as an array."""
        return np.array(self.values, float)

    @cached_property
    def n_named(self) -> int:
        """The number of categories that a formula must name: those unlike the unseen ones."""
        return len(self.values) - self.values.count(self.unseen)

    def groups(self) -> dict[float, list[int]]:
        """Return the codes of the named categories by their value, from the highest down."""
        groups: dict[float, list[int]] = {value: [] for value in sorted(self.values, reverse=True)}
        for code, value in enumerate(self.values):
            groups[value].append(code)
        groups.pop(self.unseen, None)
        return groups


Feature = NumericFeature | MissingFeature | CategoryFeature


def operand_feature(instruction: Instruction, features: Sequence[Feature]) -> Feature | None:
    """Return the feature that an instruction reads; None for a register or an earlier program."""
    place = instruction.source - N_REGISTERS
    return features[place] if 0 <= place < len(features) else None
