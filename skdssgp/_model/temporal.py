"""Dates and durations, which a model holds as seconds: their round values and their text."""

import datetime
from fractions import Fraction

import numpy as np

from .features import Kind

DAY = 86_400
_ROUND_UNITS = (DAY, DAY // 2, 3600, 60, 1)
# The text of a duration, as pandas, Python and the SQL engines write it.
DURATION_PATTERN = (
    r"(?=.)(?:([-+]?\d+) days?,? ?)?(?:([-+]?)(\d+):(\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)?)?"
)


def round_unit(tolerance: float) -> int | None:
    """Return the seconds of the longest round unit of time that is within ``tolerance``."""
    return next((unit for unit in _ROUND_UNITS if unit <= tolerance), None)


def round_time(seconds: float, tolerance: float) -> float | None:
    """Return the nearest whole day, hour, minute or second, whose unit is within ``tolerance``."""
    unit = round_unit(tolerance)
    return None if unit is None else float(round(seconds / unit) * unit)


def time_text(seconds: float, kind: Kind) -> str:
    """Return a date as in ISO 8601, or a duration as days and a clock time, to the microsecond."""
    if abs(seconds) > 1e15:
        # Only the bounds of a column that is not clipped are this large.
        return f"{seconds:g} s"
    size = abs(seconds) if kind is Kind.DURATION else seconds
    days, microseconds = divmod(round(Fraction(size) * 10**6), DAY * 10**6)
    clock = (datetime.datetime.min + datetime.timedelta(microseconds=microseconds)).time()
    if kind is Kind.DURATION:
        sign = "-" if seconds < 0 else ""
        if not days:
            return f"{sign}{clock}"
        return f"{sign}{days} days {clock}" if microseconds else f"{sign}{days} days"
    date = np.datetime64(days, "D")
    if kind is Kind.ZONED:
        return f"{date} {clock}Z"
    return f"{date} {clock}" if microseconds else str(date)


def time_literal(seconds: float, kind: Kind) -> str:
    """Return a number of seconds as it is printed in a formula."""
    function = "duration" if kind is Kind.DURATION else "date"
    return f"{function}('{time_text(seconds, kind)}')"
