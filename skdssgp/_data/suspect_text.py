"""Warnings about text that is unlikely to mean what it is taken for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

from .._model.categories import number_in
from .._model.features import Column
from .._utils.warnings import warn

_NUMBER = re.compile(r"\s*[-+(]?[$€£]?\s?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?\s?[%$€£)]?\s*")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.](\d\d){1,2}",
    r"(19|20)\d\d[-/](0[1-9]|1[0-2])",
    rf"(\d\d?\w{{0,2}}[-/ ]?)?{_MONTH}[-/ ,]*(\d\d?\w{{0,2}},? )?(\d\d){{1,2}}",
)
_CLOCK = r"\d+:\d\d.*"
_DATE = re.compile(
    rf"\s*(([a-z]+, )?({'|'.join(_DAYS)})([ T,]+{_CLOCK})?|(-?\d+ days?,? \+?)?{_CLOCK})\s*",
    re.IGNORECASE,
)


def normalised(text: str) -> str:
    """Return a text without its case, outer spaces, final full stop and Unicode form."""
    return unicodedata.normalize("NFKC", text).strip().rstrip(".").casefold()


def warn_if_near_duplicates(subject: str, texts: Sequence[str], remedy: str) -> None:
    """Warn if two of the texts are equal once `normalised`."""
    spellings = Counter(map(normalised, texts))
    if duplicates := [text for text in texts if spellings[normalised(text)] > 1]:
        warn(
            f"{subject} that differ only in case, spaces, a full stop or Unicode form, such as "
            f"{sorted(duplicates, key=normalised)[:2]!a:.80}. They are kept apart. {remedy}"
        )


def _mostly(pattern: re.Pattern[str], counts: Counter[str]) -> list[str]:
    """Return the texts that match, if they are most of the distinct texts or of the cells."""
    matching = [text for text in counts if len(text) < 100 and pattern.fullmatch(text)]
    n_cells = sum(counts[text] for text in matching)
    return matching if len(matching) >= 0.8 * len(counts) or 2 * n_cells > counts.total() else []


def warn_if_not_categories(column: Column, counts: Counter[str]) -> bool:
    """Warn if text looks like dates or numbers, and return whether it does."""
    name, treated = column.name, f"its {len(counts)} values are treated as categories"
    if dates := _mostly(_DATE, counts):
        warn(
            f"Column {name!r} is text that looks like dates or times, such as {dates[0]!r}, and "
            f"{treated}. Convert it, as with pandas.to_datetime, or list it in "
            "categorical_features."
        )
    elif numbers := _mostly(_NUMBER, counts):
        odd = [text for text in counts if number_in(text) is None][:3]
        warn(
            f"Column {name!r} is text that looks like numbers, such as {odd or numbers[:3]!r:.80}, "
            f"and {treated}. Convert it to numbers, with NaN for missing values, or list it in "
            "categorical_features if it holds codes."
        )
    else:
        remedy = "Clean the column, or list it in categorical_features if that is right."
        categories: Any = column.categories
        warn_if_near_duplicates(f"Column {name!r} has categories", categories, remedy)
        return False
    return True
