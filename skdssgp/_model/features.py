"""The user's columns, and the program inputs made from them, as plain data.

A table hands over each cell as a number: NaN if it is missing, and in a categorical column the
index into ``Column.categories``, or -1 for any other category.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    """A column of the user's table.

    ``categories`` are all text or all numbers, and None in a numeric column. A ``boolean`` column
    is numeric, but SQL has to cast it.
    """

    name: str
    categories: tuple[str, ...] | tuple[float, ...] | None = None
    boolean: bool = False

    @property
    def is_text(self) -> bool:
        return isinstance(self.categories[0], str) if self.categories else False


@dataclass(frozen=True)
class NumericFeature:
    """``(clip(x, low, high) - centre) / scale``, where a missing ``x`` reads as ``fill``."""

    column: int
    fill: float
    low: float
    high: float
    centre: float
    scale: float


@dataclass(frozen=True)
class MissingFeature:
    """1 where a numeric column is missing, else 0."""

    column: int


@dataclass(frozen=True)
class CategoryFeature:
    """A lookup table: a value for each category, one for missing cells, one for unseen ones."""

    column: int
    values: tuple[float, ...]
    missing: float
    unseen: float


Feature = NumericFeature | MissingFeature | CategoryFeature
