"""Learning what a column is: its kind, and its categories."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._model.categories import (
    FLOAT64_INTEGERS,
    MISSING_TEXTS,
    CategoryIndex,
    number_in,
    spelling,
    to_float32,
)
from .._model.features import MIN_SHARED_ROWS, Column, Kind
from .._utils.warnings import warn
from .cells import Cells, Distinct, Numbers, kind_of
from .encoding import DESCRIPTIONS
from .suspect_text import kind_in_text, warn_if_not_categories
from .temporal import is_sql_interval

# A column keeps this many of its commonest categories, and the others count as unseen.
MAX_CATEGORIES = 10_000


class LearntColumn(NamedTuple):
    """A column, and the number of categories that it left out if that deserves a warning."""

    column: Column
    n_dropped: int = 0


def learn_column(
    name: str, cells: Cells, declared: bool, named: Set[str] = frozenset()
) -> LearntColumn:
    """Return the `Column` that these cells make. ``declared`` means declared as categorical.

    Categories of a row or two are pooled with the unseen ones, unless they are ``named`` in the
    user's formulas.
    """
    if isinstance(cells, Numbers):
        return LearntColumn(Column(name, kind=cells.kind))
    if not declared:
        kinds = {kind_of(name, value) for value in cells.values}
        if Kind.TEXT not in kinds:
            return LearntColumn(Column(name, kind=_common_kind(name, kinds)))
    if cells.values and is_sql_interval(cells.values[0]):
        raise ValueError(
            f"Column {name!r} has SQL intervals, which cannot be categories, since each reader "
            "spells them differently. Cast it to text, or take it out of categorical_features."
        )
    counts = _count_categories(name, cells)
    if not declared and (kind := kind_in_text(name, counts)):
        return LearntColumn(Column(name, kind=kind))
    # The sort is stable, so that of equally common categories the first in order are kept.
    ranked = sorted(sorted(counts), key=counts.__getitem__, reverse=True)
    common = [c for c in ranked if counts[c] >= MIN_SHARED_ROWS or spelling(c) in named]
    categories = tuple(sorted(common[:MAX_CATEGORIES]))
    if ranked and isinstance(ranked[0], str):
        kind = Kind.TEXT
    else:
        kind = _common_kind(name, {kind_of(name, value) for value in cells.values})
    column = Column(name, categories, kind)
    if not declared and warn_if_not_categories(column, counts):
        return LearntColumn(column)
    n_covered = sum(counts[category] for category in categories)
    is_notable = len(common) > MAX_CATEGORIES or 2 * n_covered < counts.total()
    return LearntColumn(column, len(ranked) - len(categories) if is_notable else 0)


def with_order(learnt: LearntColumn, levels: Sequence[Any]) -> LearntColumn:
    """Return the column ordered as the ``levels`` are, if they include all its categories."""
    column = learnt.column
    codes = dict.fromkeys(map(column.index.code, levels))
    order = tuple(code for code in codes if code >= 0)
    if len(order) < len(column.categories or ()):
        return learnt
    return learnt._replace(column=replace(column, order=order))


def _common_kind(name: str, kinds: set[Kind]) -> Kind:
    """Return the kind of a column whose cells have these kinds. Times mix with no others."""
    if len(kinds) > 1 and any(kind.is_temporal for kind in kinds):
        mixed = " and ".join(sorted(DESCRIPTIONS[kind] for kind in kinds))
        raise ValueError(f"Column {name!r} mixes {mixed}. Convert it to one of them.")
    return kinds.pop() if len(kinds) == 1 else Kind.NUMBER


def _count_categories(name: str, cells: Distinct) -> Counter[Any]:
    """Return the number of cells in each category: all floats if that is exact, else all text."""
    n_cells = cells.counts().tolist()
    counts = Counter[Any]()
    numbers: list[Any] = [None if isinstance(v, str) else number_in(v) for v in cells.values]
    if any(isinstance(n, float) and abs(n) > FLOAT64_INTEGERS for n in numbers):
        raise ValueError(
            f"Column {name!r} has infinite codes, or ones too large to tell apart as floats. "
            "Read it as integers or as text."
        )
    if all(n is not None and abs(n) <= FLOAT64_INTEGERS for n in numbers):
        for number, count in zip(numbers, n_cells, strict=True):
            counts[_shortest(number)] += count
        return counts
    not_text = []
    for value, count in zip(cells.values, n_cells, strict=True):
        if isinstance(value, str):
            counts[str(value)] += count
        else:
            not_text.append((value, count))
    if not_text:
        # A reader that goes by chunks may give one category both as text and as something else.
        texts = list(counts)
        index = CategoryIndex(texts)
        for value, count in not_text:
            code = index.code(value)
            counts[texts[code] if code >= 0 else spelling(value)] += count
    # A text such as "" or "nan" stands for a missing cell, unless there are truly missing ones.
    if cells.codes.min() >= 0:
        for text in MISSING_TEXTS:
            del counts[text]
    return counts


def _shortest(number: float) -> float:
    """Return a number as a float, and a float32 fraction as the decimal that it was made from."""
    if number % 1 and to_float32(number) == number:
        return float(str(np.float32(number)))
    return float(number) + 0.0


def warn_of_dropped(learnt: Sequence[LearntColumn]) -> None:
    """Warn once of all the categories that were left out."""
    details = "; ".join(
        f"column {column.name!r} keeps {len(column.categories or ())} and drops {n_dropped}"
        for column, n_dropped in learnt
        if n_dropped
    )
    if details:
        warn(
            f"Rare categories count as unseen: {details}. A column keeps those that have at least "
            f"{MIN_SHARED_ROWS} rows, up to {MAX_CATEGORIES}. Drop the column if it is an "
            "identifier, or group its categories."
        )
