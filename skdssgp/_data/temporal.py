"""Reading dates and durations as seconds."""

import datetime
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._model.features import Kind
from .._model.temporal import DAY, DURATION_PATTERN
from .._utils.typing import Floats

_SECOND = datetime.timedelta(seconds=1)
_EPOCH = datetime.datetime(1970, 1, 1)
_DURATION = re.compile(DURATION_PATTERN)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def array_seconds(array: NDArray[Any]) -> Floats:
    """Return datetime64 as seconds to the microsecond, as SQL has them, and timedelta64 in full."""
    microseconds = array.astype(f"{array.dtype.kind}8[us]")
    seconds = microseconds.view(np.int64) / 1e6
    if array.dtype == "m8[ns]":
        seconds += (array - microseconds).view(np.int64) / 1e9
    return np.where(np.isnat(array), np.nan, seconds)


def is_sql_interval(value: Any) -> bool:
    """Return whether a cell is an SQL interval, as DuckDB passes it through Arrow."""
    return type(value).__name__ == "MonthDayNano"


def temporal_kind(name: str, value: Any) -> Kind | None:
    """Return the kind of a date, a time of day or a duration; None for any other cell."""
    if isinstance(value, datetime.time) and value.tzinfo:
        raise ValueError(f"Column {name!r} has times of day with a zone. Add the date to them.")
    is_duration = isinstance(value, datetime.time | datetime.timedelta | np.timedelta64)
    if is_duration or is_sql_interval(value):
        return Kind.DURATION
    if isinstance(value, datetime.date | np.datetime64):
        return Kind.ZONED if getattr(value, "tzinfo", None) else Kind.DATE
    return None


def seconds_of(value: Any) -> float:
    """Return one date, time of day or duration as seconds."""
    if is_sql_interval(value):
        # A month has 30 days, as when SQL compares intervals.
        return ((30 * value.months + value.days) * DAY * 10**9 + value.nanoseconds) / 10**9
    if hasattr(value, "to_numpy"):
        # This is a value of pandas, which converts a time with a zone to UTC.
        value = value.to_numpy()
    if isinstance(value, np.generic):
        return float(array_seconds(np.array([value]))[0])
    if isinstance(value, datetime.timedelta):
        return value / _SECOND
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(_EPOCH, value)
    elif not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    epoch = _EPOCH.replace(tzinfo=datetime.UTC) if value.tzinfo else _EPOCH
    return (value - epoch) / _SECOND


def parse_time(text: str) -> Any:
    """Return the date that ISO 8601 text spells, or the duration; None if it is neither.

    Other orders of day and month are ambiguous, and so are bare digits.
    """
    text = text.strip()
    if match := _DURATION.fullmatch(text):
        days, sign, hours, minutes, seconds, fraction = match.groups("")
        clock = (int(hours or 0) * 60 + int(minutes or 0)) * 60 + int(seconds or 0)
        nanoseconds = clock * 10**9 + int(fraction.ljust(9, "0"))
        if sign == "-":
            nanoseconds = -nanoseconds
        nanoseconds += int(days or 0) * DAY * 10**9
        # Microseconds reach a thousand times further, so they are used where they are exact.
        if nanoseconds % 1000:
            return np.timedelta64(nanoseconds, "ns")
        return np.timedelta64(nanoseconds // 1000, "us")
    try:
        return datetime.datetime.fromisoformat(text) if _ISO_DATE.match(text) else None
    except ValueError:
        return None
