"""The identity of a category: which cells stand for it, however a reader has spelt them.

A text that was seen in training is always its own category. Any other cell is matched by its
value, so 10, 10.0 and "10" are one category, as are True, "true" and "yes", and "Rent" and "RENT".
Fit and predict call `CategoryIndex.code`, and the exports print the index's tables.
"""

import math
import numbers
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import product
from typing import Any

import numpy as np

# The codes of cells that are not one known category.
UNSEEN = -1
MISSING = -2
AMBIGUOUS = -3

# The texts that are numbers, in the syntax that Python, DuckDB and PostgreSQL share. The bounds
# keep them within float64.
NUMBER_PATTERN = " *[-+]?([0-9]{1,100}([.][0-9]{0,100})?|[.][0-9]{1,100})([eE][-+]?[0-9]{1,2})? *"
# What a missing cell becomes in a CSV file, or when it is cast to text.
MISSING_TEXTS = ("", "nan", "NaN")
BOOLEAN_WORDS = {
    **dict.fromkeys(("true", "yes", "t", "y"), True),
    **dict.fromkeys(("false", "no", "f", "n"), False),
}
# From these sizes on, float32 and float64 skip integers.
FLOAT32_INTEGERS = 2**24
FLOAT64_INTEGERS = 2**53

NUMBER_TYPES = (numbers.Real, np.bool_, Decimal)
_NUMBER = re.compile(NUMBER_PATTERN)
_INTERVAL = re.compile(r"([(\[]|\{'left': )([^ ,]+), (?:'right': )?([^ ,]+)([)\]}])")
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d:\d\d)(?:\.0+)?)?")


def is_missing(cell: Any) -> bool:
    """Return whether a cell is None, NaN, ``pd.NA`` or NaT."""
    if isinstance(cell, float | np.floating | Decimal | np.datetime64 | np.timedelta64):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def number_in(cell: Any) -> int | float | None:
    """Return the number that a cell is or spells, or None. An integer stays exact."""
    if isinstance(cell, str):
        if not _NUMBER.fullmatch(cell):
            return None
        cell = float(cell) if "e" in cell.lower() else Decimal(cell)
    if not isinstance(cell, NUMBER_TYPES) or isinstance(cell, np.timedelta64):
        return None
    is_whole = isinstance(cell, Decimal) and cell.is_finite() and cell == cell.to_integral_value()
    convert: Any = int if is_whole or isinstance(cell, numbers.Integral) else float
    return convert(cell)


def spelling(cell: Any) -> str:
    """Return a cell as text. A whole number is spelt alike as an integer and as a float."""
    if isinstance(cell, bytes):
        return cell.decode()
    if isinstance(cell, float | np.floating | Decimal) and float(cell).is_integer():
        return str(int(cell))
    return str(cell)


def to_float32(number: float) -> float:
    """Return the nearest float32 to a fraction. A number too large to have one is unchanged."""
    return float(np.float32(number)) if abs(number) < FLOAT32_INTEGERS else number


def folded(text: str) -> str:
    """Return a text in lower case, without its outer spaces."""
    return text.strip(" ").lower()


def _other_spellings(text: str) -> Iterator[str]:
    """Yield the ways in which readers respell a padded or accented text, an interval or a date."""
    text = text.strip(" ")
    yield text
    if not text.isascii():
        yield from (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    if match := _INTERVAL.fullmatch(text):
        opening, left, right, closing = match.groups()
        # pandas prints whole edges as floats if any cell is missing. Arrow drops the brackets.
        brackets = ["(]", "[)", "()", "[]"] if closing == "}" else [opening + closing]
        for low, high in product(_edge_spellings(left), _edge_spellings(right)):
            yield f"{{'left': {low}, 'right': {high}}}"
            for pair in brackets:
                yield f"{pair[0]}{low}, {high}{pair[1]}"
    elif match := _TIMESTAMP.fullmatch(text):
        day = match[1]
        time = match[2] or "00:00:00"
        for separator, fraction in product(" T", ("", ".000", ".000000", ".000000000")):
            yield f"{day}{separator}{time}{fraction}"
        if time == "00:00:00":
            yield day


def _edge_spellings(edge: str) -> list[str]:
    """Return the edge of an interval both as an integer and as a float, if it is whole."""
    whole = edge.removesuffix(".0")
    return [whole, whole + ".0"] if whole.lstrip("-").isdigit() else [edge]


def _unambiguous(pairs: Iterable[tuple[Any, int]]) -> dict[Any, int]:
    """Return the pairs as a dict, in which a key that has two codes is `AMBIGUOUS`."""
    codes: dict[Any, int] = {}
    for key, code in pairs:
        codes[key] = code if codes.get(key, code) == code else AMBIGUOUS
    return codes


class CategoryIndex:
    """The code of every cell in a column with the given categories.

    A cell is looked up in the first of these tables that applies and has it:

    - ``booleans``, for False and True;
    - ``texts``, as it is and then without outer spaces;
    - ``caseless``, once it is `folded`;
    - ``numbers``, by the number that it is or spells;
    - ``fractions``, by that number rounded to float32.

    A float of ``float32_limit`` or ``float64_limit`` and more is ambiguous, since that type cannot
    tell some of the column's codes from their neighbours.
    """

    def __init__(self, categories: Sequence[str] | Sequence[float]) -> None:
        # These are the categories that are texts, numbers and booleans, each with its code.
        texts = {}
        values = []
        truths = []
        for code, category in enumerate(categories):
            if isinstance(category, str):
                texts[category] = code
                if (word := category.strip().lower()) in BOOLEAN_WORDS:
                    truths.append((BOOLEAN_WORDS[word], code))
            if (number := number_in(category)) is not None:
                values.append((number, code))
                if number in (0, 1):
                    truths.append((bool(number), code))

        by_truth = _unambiguous(truths)
        self.booleans = by_truth.get(False, UNSEEN), by_truth.get(True, UNSEEN)
        self.numbers: dict[float, int] = _unambiguous(values)
        if min(self.booleans) >= 0:
            # SQLite keeps booleans as 0 and 1.
            self.numbers = dict(enumerate(self.booleans)) | self.numbers
        rounded = [(to_float32(n), code) for n, code in values]
        self.fractions = _unambiguous((n, code) for n, code in rounded if n % 1)

        large = [(int(n), code) for n, code in values if abs(n) >= FLOAT32_INTEGERS and not n % 1]
        in_float32 = all(abs(n) < 1e38 and int(np.float32(n)) == n for n, _ in large)
        in_float64 = all(abs(n) <= FLOAT64_INTEGERS for n, _ in large)
        self.float32_limit = math.inf if in_float32 else FLOAT32_INTEGERS
        self.float64_limit = math.inf if in_float64 else FLOAT64_INTEGERS

        aliases = [
            (other, code) for text, code in texts.items() for other in _other_spellings(text)
        ]
        aliases += [(str(n), code) for n, code in large if abs(n) >= FLOAT64_INTEGERS]
        for n, _ in large:
            if self.float64_limit <= abs(n) < 1e308:
                aliases.append((repr(float(n)), AMBIGUOUS))
        # "y" or "f" may be a code like any other, unless the whole column is yes and no.
        for word in BOOLEAN_WORDS if len(truths) == len(categories) else ("true", "false"):
            if BOOLEAN_WORDS[word] in by_truth:
                for text in word, word.title(), word.upper():
                    aliases.append((text, by_truth[BOOLEAN_WORDS[word]]))
        self.texts = dict.fromkeys(MISSING_TEXTS, MISSING) | _unambiguous(aliases) | texts
        self.caseless = _unambiguous(
            (folded(text), code) for text, code in texts.items() if text.strip(" ")
        )

    def in_other_cases(self, texts: Iterable[str]) -> dict[str, int]:
        """Return the usual letter cases of some texts with their codes.

        They serve the exports that cannot change the case of a cell.
        """
        codes = {}
        for text in texts:
            text = text.strip(" ")
            for cased in text.lower(), text.upper(), text.title(), text.capitalize():
                if (code := self.code(cased)) != UNSEEN:
                    codes[cased] = code
        return codes

    def code(self, cell: Any) -> int:
        """Return the index of the cell's category, or `UNSEEN`, `MISSING` or `AMBIGUOUS`."""
        if type(cell) is str and cell in self.texts:
            return self.texts[cell]
        if is_missing(cell):
            return MISSING
        if isinstance(cell, bool | np.bool_):
            return self.booleans[bool(cell)]
        number = None if isinstance(cell, str) else number_in(cell)
        if number is None or abs(number) == math.inf:
            text = spelling(cell)
            code = self.texts.get(text, self.texts.get(text.strip(" "), UNSEEN))
            if code == UNSEEN:
                code = self.caseless.get(folded(text), UNSEEN)
            if code != UNSEEN:
                return code
            number = number_in(text)
            if number is None:
                return UNSEEN
        limit = self.float32_limit if isinstance(cell, np.float32) else self.float64_limit
        if isinstance(number, float) and abs(number) >= limit:
            return AMBIGUOUS
        return self.numbers.get(number, self.fractions.get(to_float32(number), UNSEEN))

    @property
    def float64_numbers(self) -> dict[float, int]:
        """The ``numbers`` that a float64 can tell apart. Larger integers are among ``texts``."""
        return {float(n): code for n, code in self.numbers.items() if abs(n) < self.float64_limit}
