"""Reading a column in SQL as the estimator reads it, whatever type the table gives it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from .._data.encoding import DESCRIPTIONS
from .._model.categories import (
    AMBIGUOUS,
    BOOLEAN_WORDS,
    MISSING,
    MISSING_TEXTS,
    UNSEEN,
    CategoryIndex,
    number_in,
)
from .._model.features import Column, Kind
from ._dialects import Dialect, as_text, category_keys, identifier


class CellReader:
    """Writes the two steps that read column ``k`` as ``name``: a number, or a `category_key`.

    ``first`` is a select list on the table, and ``second`` one item on the result of that. Only the
    categories with the ``named`` codes are respelt, as the query treats all others alike.
    """

    def __init__(self, k: int, column: Column, dialect: Dialect, named: Set[int]) -> None:
        self.name = f"c{k}"
        self._k = k
        self._column = column
        self._dialect = dialect
        self._wanted = {*named, MISSING, AMBIGUOUS}
        # Qualified, or SQLite would read a name that it cannot find as text.
        self._cell = f"source.{identifier(column.name)}"
        if column.categories is None:
            value = self._time() if column.kind.is_temporal else self._number()
            self.first = [f"{value} AS {self.name}"]
            self.second = self.name
        else:
            texts = column.index.texts
            # The categories that only their outer spaces tell from others.
            self._padded = [text for text in texts if texts.get(text.strip(" ")) != texts[text]]
            self.first = [f"{self._trimmed()} AS t{k}"]
            self.second = f"{self._category()} AS {self.name}"

    def _refusal(self, expected: str, text: str) -> str:
        message = self._dialect.text(f"Column {self._column.name!r} must hold {expected}; got ")
        return self._dialect.refusal(f"{message} || {text}")

    def _among(self, x: str, texts: Iterable[str]) -> str:
        return f"{x} IN ({', '.join(map(self._dialect.text, texts))})"

    def _number(self) -> str:
        dialect = self._dialect
        text = as_text(self._cell)
        refusal = self._refusal(DESCRIPTIONS[self._column.kind], text)
        if self._column.kind is not Kind.BOOLEAN:
            return dialect.as_number(self._cell, refusal)
        cases = "".join(
            f"WHEN {self._among(f'LOWER(TRIM({text}))', words)} THEN {dialect.number(truth)} "
            for truth, words in _by_value(BOOLEAN_WORDS).items()
        )
        number = dialect.as_number(f"NULLIF({text}, '')", refusal)
        return f"CASE {cases}ELSE {number} END"

    def _time(self) -> str:
        """Return the seconds of a date or a duration, which goes through text to check its form."""
        dialect = self._dialect
        kind = self._column.kind
        text = f"TRIM({as_text(self._cell)})"
        if kind is Kind.DURATION:
            stored = dialect.stored_seconds(self._cell)
            is_valid = dialect.is_duration(text)
        else:
            has_zone = " OR ".join(f"{text} LIKE '{form}'" for form in ("%:%+%", "%:%-%", "%Z"))
            stored = ""
            negation = "NOT " if kind is Kind.DATE else ""
            is_valid = f"{text} LIKE '____-__-__%' AND {negation}({has_zone})"
        return (
            f"CASE WHEN {text} IS NULL OR {self._among(text, (*MISSING_TEXTS, 'NaT'))} THEN NULL "
            f"{stored}ELSE COALESCE(CASE WHEN {is_valid} THEN {dialect.seconds(text, kind)} END, "
            f"{self._refusal(DESCRIPTIONS[kind], text)}) END"
        )

    def _trimmed(self) -> str:
        text = as_text(self._cell)
        if not self._padded:
            return f"TRIM({text})"
        return f"CASE WHEN {self._among(text, self._padded)} THEN {text} ELSE TRIM({text}) END"

    def _listed_texts(self, keys: Sequence[str]) -> dict[str, int]:
        """Return the texts that need a case of their own, with their codes.

        A category's own text falls through to ELSE, unless a later rule would catch it.
        """
        index = self._column.index
        cased = (
            text for text in index.texts if not text.isascii() and text.lower() != text.upper()
        )
        listed = {}
        for text, code in (index.in_other_cases(cased) | index.texts).items():
            if text != text.strip(" ") and text not in self._padded:
                continue
            is_respelt = code in self._wanted and (code < 0 or not _falls_through(text, keys[code]))
            is_caught_by_case = index.caseless.get(text.lower(), code) != code
            by_number = _by_number(index, text)
            is_caught_as_number = by_number != code and by_number in self._wanted
            if is_respelt or is_caught_by_case or is_caught_as_number:
                listed[text] = code
        return listed

    def _category(self) -> str:
        """Return `CategoryIndex.code` as a CASE that gives the key of the cell's category."""
        column = self._column
        index = column.index
        dialect = self._dialect
        # The names that the first step gives to the cell's text, its number and its type.
        cell_text = f"t{self._k}"
        cell_number = f"n{self._k}"
        is_not_text = f"b{self._k}"
        wanted = self._wanted
        numbers = {x: code for x, code in index.float64_numbers.items() if code in wanted}
        fractions = {x: code for x, code in index.fractions.items() if code in wanted}
        keys = category_keys(column)
        is_rounded = index.float64_limit < math.inf
        if numbers or fractions or is_rounded:
            self.first.append(f"{dialect.number_in(self._cell)} AS {cell_number}")

        # A cell that is not text has no spelling of its own to break a tie with.
        ties = [
            f"{cell_number} = {dialect.number(x)}"
            for x, code in numbers.items()
            if code == AMBIGUOUS
        ]
        booleans = zip(("false", "true"), index.booleans, strict=True)
        ties += [f"{cell_text} = '{word}'" for word, code in booleans if code == AMBIGUOUS]
        cases: list[tuple[str, int]] = []
        if ties:
            self.first.append(f"{dialect.is_not_text(self._cell)} AS {is_not_text}")
            cases.append((f"{is_not_text} AND ({' OR '.join(ties)})", AMBIGUOUS))

        for code, texts in _by_value(self._listed_texts(keys)).items():
            cases.append((self._among(cell_text, texts), code))
        lowered = f"LOWER({cell_text})" if column.is_text else cell_text
        caseless = {
            text: code
            for text, code in index.caseless.items()
            if code in wanted and (code < 0 or text != keys[code])
        }
        for code, texts in _by_value(caseless).items():
            cases.append((self._among(lowered, texts), code))

        if is_rounded:
            is_inexact = (
                f"LOWER({cell_text}) LIKE '%e%' AND ABS({cell_number}) >= {index.float64_limit}"
            )
            cases.append((is_inexact, AMBIGUOUS))
        for x, code in numbers.items():
            cases.append((f"{cell_number} = {dialect.beside_double(x, 'above')}", code))
        for fraction, code in fractions.items():
            low, high = map(dialect.number, _float32_interval(fraction))
            cases.append((f"{cell_number} BETWEEN {low} AND {high}", code))

        results = {
            MISSING: "NULL",
            AMBIGUOUS: as_text(self._refusal("categories that can be told apart", cell_text)),
            **dict(enumerate(map(dialect.text, keys))),
        }
        whens = "".join(f"WHEN {condition} THEN {results[code]} " for condition, code in cases)
        return f"CASE {whens}ELSE {lowered} END" if whens else lowered


def _falls_through(text: str, key: str) -> bool:
    """Return whether every engine's LOWER makes a key of a text."""
    return text == text.lower() == key or (text.isascii() and text.lower() == key)


def _by_value(mapping: Mapping[str, Any]) -> dict[Any, list[str]]:
    groups = defaultdict(list)
    for key, value in mapping.items():
        groups[value].append(key)
    return groups


def _by_number(index: CategoryIndex, text: str) -> int:
    """Return the code that a text would have as the number that it spells."""
    number = number_in(text)
    return UNSEEN if number is None else index.code(number)


def _float32_interval(fraction: float) -> tuple[float, float]:
    """Return the range of the doubles that round to a float32."""
    low, high = np.nextafter(np.float32(fraction), np.array([-np.inf, np.inf], np.float32)).tolist()
    return (low + fraction) / 2, (fraction + high) / 2
