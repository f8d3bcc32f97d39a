"""Turning cells into the numbers that features read, according to a fitted column."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._model.categories import AMBIGUOUS, BOOLEAN_WORDS, MISSING, MISSING_TEXTS, spelling
from .._model.features import Column, Kind
from .._utils.typing import Floats
from .cells import Cells, Numbers, kind_of
from .temporal import parse_time, seconds_of

# What messages call the cells of each kind.
DESCRIPTIONS = {
    Kind.NUMBER: "numbers",
    Kind.BOOLEAN: "booleans",
    Kind.TEXT: "text",
    Kind.DATE: "dates without a time zone",
    Kind.ZONED: "times with a zone",
    Kind.DURATION: "durations",
}


def encode(column: Column, cells: Cells) -> Floats:
    """Return the cells as numbers, or as codes in a categorical column, which needs `Distinct`."""
    if isinstance(cells, Numbers):
        if not _are_compatible(column.kind, cells.kind) and not np.isnan(cells.values).all():
            raise _mismatch(column, DESCRIPTIONS[cells.kind])
        return cells.values
    if column.categories is None:
        return cells.mapped(_number(column, value) for value in cells.values)
    return cells.mapped(category_codes(column, cells.values))


def category_codes(column: Column, values: Sequence[Any]) -> Floats:
    """Return each value's index among the categories: -1 if it is unseen, and NaN if missing."""
    codes = np.fromiter(map(column.index.code, values), np.float64, len(values))
    if AMBIGUOUS in codes:
        value = values[codes.tolist().index(AMBIGUOUS)]
        raise ValueError(
            f"Column {column.name!r} has {spelling(value)!r:.80} as {type(value).__name__}, which "
            "could be more than one of its categories. Read the column with the type and spelling "
            "that it had in training."
        )
    return np.where(codes == MISSING, np.nan, codes)


def _are_compatible(expected: Kind, found: Kind) -> bool:
    return expected is found or not (expected.is_temporal or found.is_temporal)


def _mismatch(column: Column, found: str) -> ValueError:
    held = DESCRIPTIONS[column.kind]
    return ValueError(
        f"Column {column.name!r} held {held} in training, but has {found}. Convert it to {held}, "
        "with NaN or None for missing values."
    )


def _number(column: Column, value: Any) -> float:
    """Return one cell of a column that is not categorical as a number."""
    if isinstance(value, str | bytes):
        text = spelling(value).strip()
        if text in (*MISSING_TEXTS, "NaT"):
            return np.nan
        value = _parsed(column.kind, text)
        if value is None:
            raise _mismatch(column, f"the text {text!r:.80}")
    kind = kind_of(column.name, value)
    if kind is Kind.TEXT or not _are_compatible(column.kind, kind):
        raise _mismatch(column, f"{DESCRIPTIONS[kind]}, such as {str(value)!r:.80}")
    return seconds_of(value) if kind.is_temporal else float(value)


def _parsed(kind: Kind, text: str) -> Any:
    """Return the value that a text spells in a column of this kind, or None."""
    if kind.is_temporal:
        return parse_time(text)
    words = BOOLEAN_WORDS if kind is Kind.BOOLEAN else ("true", "false")
    if text.lower() in words:
        return BOOLEAN_WORDS[text.lower()]
    try:
        return float(text)
    except ValueError:
        return None
