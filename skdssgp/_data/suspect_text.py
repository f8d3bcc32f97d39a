"""Text that holds dates or numbers, or that is unlikely to mean what it is taken for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

from .._model.categories import MISSING_TEXTS, number_in
from .._model.features import MIN_SHARED_ROWS, Column, Kind
from .._utils.warnings import listing, warn
from .temporal import parse_time, temporal_kind

# These patterns are loose, since a match only leads to a warning.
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


# More distinct texts than this among dates or numbers are no placeholders for missing cells.
_MAX_PLACEHOLDERS = 3
# Text of this length is safe to show, however few rows have it.
_PLACEHOLDER_LENGTH = 4
# More distinct whole numbers than this, beside a placeholder, are unlikely to be codes.
_MANY_NUMBERS = 100


def _kind_of_text(name: str, text: str) -> Kind | None:
    """Return the kind of a plain number or an ISO 8601 date; None for any other text."""
    if number_in(text) is not None:
        return Kind.NUMBER
    kind = temporal_kind(name, parse_time(text))
    return kind if kind in (Kind.DATE, Kind.ZONED) else None


def kind_in_text(name: str, counts: Counter[Any]) -> Kind | None:
    """Return the kind of a text column that holds ISO dates or decimals; None for any other.

    Whole numbers may be codes, and stay text. A placeholder such as "?" is refused, since only the
    user knows whether it stands for a missing cell.
    """
    kinds = Counter[Kind]()
    strays = list[str]()
    for text in counts:
        if not isinstance(text, str) or len(strays) > _MAX_PLACEHOLDERS:
            return None
        if kind := _kind_of_text(name, text):
            kinds[kind] += 1
        elif text.strip() not in (*MISSING_TEXTS, "NaT"):
            strays.append(text)
    if len(kinds) != 1 or kinds.total() <= 3 * len(strays):
        return None
    (kind,) = kinds
    has_fractions = any((number_in(text) or 0) % 1 for text in counts)
    has_placeholder = any(not re.search(r"\d", stray) for stray in strays)
    are_amounts = has_fractions or (has_placeholder and kinds.total() > _MANY_NUMBERS)
    if kind is Kind.NUMBER and not are_amounts:
        return None
    if not strays:
        return kind
    shown = [s for s in strays if len(s) <= _PLACEHOLDER_LENGTH or counts[s] >= MIN_SHARED_ROWS]
    held = "numbers" if kind is Kind.NUMBER else "dates"
    raise ValueError(
        f"Column {name!r} holds {held} as text, beside {listing(shown) or 'some other text'}. "
        "Convert it, with NaN for missing values, or list it in categorical_features if it holds "
        "codes."
    )


def _example(texts: Sequence[str], counts: Counter[str]) -> str:
    """Return ", such as ..." with the first text that enough rows have to be shown, if any."""
    for text in texts:
        if counts[text] >= MIN_SHARED_ROWS:
            return f", such as {text!r:.80}"
    return ""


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
    are_most = len(matching) >= 0.8 * len(counts) or 2 * n_cells > counts.total()
    return matching if are_most else []


def warn_if_not_categories(column: Column, counts: Counter[str]) -> bool:
    """Warn if text looks like dates or numbers, and return whether it does."""
    name = column.name
    treated = f"its {len(counts)} values are treated as categories"
    if dates := _mostly(_DATE, counts):
        warn(
            f"Column {name!r} is text that looks like dates or times{_example(dates, counts)}, and "
            f"{treated}. Convert it, as with pandas.to_datetime, or list it in "
            "categorical_features."
        )
    elif numbers := _mostly(_NUMBER, counts):
        unparsed = [text for text in counts if number_in(text) is None]
        example = _example(unparsed + numbers, counts)
        warn(
            f"Column {name!r} is text that looks like numbers{example}, and {treated}. Convert it "
            "to numbers, with NaN for missing values, or list it in categorical_features if it "
            "holds codes."
        )
    else:
        remedy = "Clean the column, or list it in categorical_features if that is right."
        categories: Any = column.categories
        warn_if_near_duplicates(f"Column {name!r} has categories", categories, remedy)
        return False
    return True
