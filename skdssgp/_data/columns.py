"""Learning what a column is: its kind, and its categories."""

from collections import Counter
from collections.abc import Sequence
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
from .._model.features import Column, Kind
from .._utils.warnings import listing, warn
from .cells import Cells, Distinct, Numbers, kind_of
from .encoding import DESCRIPTIONS
from .suspect_text import warn_if_not_categories
from .temporal import is_sql_interval

MAX_CATEGORIES = 10_000
# With more categories than this, those that occur once are pooled with the unseen ones.
_FEW_CATEGORIES = 100


class LearntColumn(NamedTuple):
    """A column, and the categories that a limit has left out of it and the user should know of."""

    column: Column
    dropped: Sequence[Any] = ()


def learn_column(name: str, cells: Cells, declared: bool) -> LearntColumn:
    """Return the description of a column; ``declared`` if the user has made it categorical."""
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
    # The sort is stable, so that of equally common categories the first in order are kept.
    ranked = sorted(sorted(counts), key=counts.__getitem__, reverse=True)
    n_kept = len(ranked) if len(ranked) <= _FEW_CATEGORIES else sum(n > 1 for n in counts.values())
    categories = tuple(sorted(ranked[: min(n_kept, MAX_CATEGORIES)]))
    if ranked and isinstance(ranked[0], str):
        kind = Kind.TEXT
    else:
        kind = _common_kind(name, {kind_of(name, value) for value in cells.values})
    column, dropped = Column(name, categories, kind), ranked[len(categories) :]
    if not declared and warn_if_not_categories(column, counts):
        return LearntColumn(column)
    is_notable = n_kept > MAX_CATEGORIES or 2 * len(dropped) > counts.total()
    return LearntColumn(column, dropped if is_notable else ())


def _common_kind(name: str, kinds: set[Kind]) -> Kind:
    if len(kinds) > 1 and any(kind.is_temporal for kind in kinds):
        mixed = " and ".join(sorted(DESCRIPTIONS[kind] for kind in kinds))
        raise ValueError(f"Column {name!r} mixes {mixed}. Convert it to one of them.")
    return kinds.pop() if len(kinds) == 1 else Kind.NUMBER


def _count_categories(name: str, cells: Distinct) -> Counter[Any]:
    """Return the number of cells in each category: all floats if that is exact, else all text."""
    pairs, counts = list(zip(cells.values, cells.counts().tolist(), strict=True)), Counter[Any]()
    numbers: list[Any] = [None if isinstance(v, str) else number_in(v) for v in cells.values]
    if any(isinstance(n, float) and abs(n) > FLOAT64_INTEGERS for n in numbers):
        raise ValueError(
            f"Column {name!r} has infinite codes, or ones too large to tell apart as floats. "
            "Read it as integers or as text."
        )
    if all(n is not None and abs(n) <= FLOAT64_INTEGERS for n in numbers):
        for number, (_, count) in zip(numbers, pairs, strict=True):
            counts[_shortest(number)] += count
        return counts
    for value, count in pairs:
        if isinstance(value, str):
            counts[str(value)] += count
    if others := [pair for pair in pairs if not isinstance(pair[0], str)]:
        # A reader that goes by chunks may give one category both as text and as something else.
        texts = list(counts)
        index = CategoryIndex(texts)
        for value, count in others:
            code = index.code(value)
            counts[texts[code] if code >= 0 else spelling(value)] += count
    if cells.codes.min() >= 0:  # beside truly missing cells, an empty text means something else
        for text in MISSING_TEXTS:
            counts.pop(text, None)
    return counts


def _shortest(number: float) -> float:
    """Return a number as a float, and a float32 fraction as the decimal that it was made from."""
    if number % 1 and to_float32(number) == number:
        return float(str(np.float32(number)))
    return float(number) + 0.0


def warn_of_dropped(learnt: Sequence[LearntColumn]) -> None:
    """Warn once of all the categories that were left out."""
    if cut := [(column, dropped) for column, dropped in learnt if dropped]:
        details = "; ".join(
            f"column {column.name!r} keeps {len(column.categories or ())} and drops "
            f"{listing(dropped, 3)}"
            for column, dropped in cut
        )
        warn(
            f"Rare categories count as unseen: {details}. A column keeps at most {MAX_CATEGORIES}, "
            f"and of more than {_FEW_CATEGORIES} only those that occur twice. Drop the column if "
            "it is an identifier, or group its categories."
        )
