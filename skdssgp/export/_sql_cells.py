"""Reading a column in SQL as the estimator reads it, whatever type the table gives it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from functools import cached_property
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
from ._dialects import DuckDB, as_text, category_key, identifier


class CellReader:
    """Writes the two steps that read column ``k`` as ``name``: a number, or a `category_key`.

    ``first`` is a select list on the table, and ``second`` one item on the result of that. Only the
    categories with the ``named`` codes are respelt, as the query treats all others alike.
    """

    def __init__(self, k: int, column: Column, dialect: DuckDB, named: Set[int]) -> None:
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
            is_valid = f"{text} LIKE '____-__-__%' AND {'NOT ' * (kind is Kind.DATE)}({has_zone})"
        return (
            f"CASE WHEN {text} IS NULL OR {self._among(text, (*MISSING_TEXTS, 'NaT'))} THEN NULL "
            f"{stored}ELSE COALESCE(CASE WHEN {is_valid} THEN {dialect.seconds(text, kind)} END, "
            f"{self._refusal(DESCRIPTIONS[kind], text)}) END"
        )

    @cached_property
    def _padded(self) -> list[str]:
        """The categories that only their outer spaces tell from others."""
        texts = self._column.index.texts
        return [text for text, code in texts.items() if texts.get(text.strip(" ")) != code]

    def _trimmed(self) -> str:
        text = as_text(self._cell)
        if not self._padded:
            return f"TRIM({text})"
        return f"CASE WHEN {self._among(text, self._padded)} THEN {text} ELSE TRIM({text}) END"

    def _category(self) -> str:
        """Return `CategoryIndex.code` as a CASE that gives the key of the cell's category."""
        index = self._column.index
        dialect = self._dialect
        k = self._k
        t = f"t{k}"
        n = f"n{k}"
        wanted = self._wanted
        numbers = {x: code for x, code in index.float64_numbers.items() if code in wanted}
        fractions = {x: code for x, code in index.fractions.items() if code in wanted}
        keys = [
            category_key(self._column, code) for code in range(len(self._column.categories or ()))
        ]
        is_rounded = index.float64_limit < math.inf
        if numbers or fractions or is_rounded:
            self.first.append(f"{dialect.number_in(self._cell)} AS {n}")
        # A cell that is not text has no spelling of its own to break a tie with.
        ties = [f"{n} = {dialect.number(x)}" for x, code in numbers.items() if code == AMBIGUOUS]
        booleans = zip(("false", "true"), index.booleans, strict=True)
        ties += [f"{t} = '{word}'" for word, code in booleans if code == AMBIGUOUS]
        cases: list[tuple[str, int]] = []
        if ties:
            self.first.append(f"{dialect.is_not_text(self._cell)} AS b{k}")
            cases.append((f"b{k} AND ({' OR '.join(ties)})", AMBIGUOUS))
        # A category's own text falls through to ELSE, unless a rule for numbers would catch it.
        cased = (
            text for text in index.texts if not text.isascii() and text.lower() != text.upper()
        )
        texts = {
            text: code
            for text, code in (index.in_other_cases(cased) | index.texts).items()
            if (text == text.strip(" ") or text in self._padded)
            and (
                (code in wanted and (code < 0 or not _falls_through(text, keys[code])))
                or index.caseless.get(text.lower(), code) != code
                or ((other := _by_number(index, text)) != code and other in wanted)
            )
        }
        cases += [(self._among(t, own), code) for code, own in _by_value(texts).items()]
        lowered = f"LOWER({t})" if self._column.is_text else t
        caseless = {
            text: code
            for text, code in index.caseless.items()
            if code in wanted and (code < 0 or text != keys[code])
        }
        cases += [(self._among(lowered, own), code) for code, own in _by_value(caseless).items()]
        if is_rounded:
            cases.append(
                (f"LOWER({t}) LIKE '%e%' AND ABS({n}) >= {index.float64_limit}", AMBIGUOUS)
            )
        cases += [
            (f"{n} = {dialect.beside_double(x, 'above')}", code) for x, code in numbers.items()
        ]
        for fraction, code in fractions.items():
            low, high = map(dialect.number, _float32_interval(fraction))
            cases.append((f"{n} BETWEEN {low} AND {high}", code))
        results = {
            MISSING: "NULL",
            AMBIGUOUS: as_text(self._refusal("categories that can be told apart", t)),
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
