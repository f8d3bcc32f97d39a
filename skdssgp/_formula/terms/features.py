"""The features that a parsed term reads: its columns, lists of categories and tables."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from ..._model.categories import MISSING
from ..._model.features import CategoryFeature, Column, Feature, MissingFeature, NumericFeature
from ..._model.units import in_column_units
from ..._utils.warnings import listing, warn
from .parsing import Expression


class TermError(Exception):
    """A message, and the place in a term's text that it is about."""


class TermFeatures:
    """Makes features of expressions. ``reading`` gives the feature that a column has in the fit."""

    def __init__(self, columns: Sequence[Column], reading: Callable[[int], Any]) -> None:
        self._columns = columns
        self._reading = reading
        self._places = {column.name: k for k, column in enumerate(columns)}
        self._unknown: dict[str, dict[Any, None]] = {}

    def _column(self, e: Expression) -> int:
        if e.op != "column":
            raise TermError("Expected the name of a column", e.at)
        if e.value not in self._places:
            near = get_close_matches(e.value[:100], self._places, 1)
            hint = f"; the nearest is {near[0]!r:.80}" if near else ""
            quoting = "A name that is not one word goes in backticks"
            raise TermError(f"X has no column {e.value!r:.80}{hint}. {quoting}", e.at)
        return self._places[e.value]

    def is_categorical(self, e: Expression) -> bool:
        return e.op == "column" and self._columns[self._column(e)].categories is not None

    def number(self, e: Expression, centre: float = 0.0, scale: float = 1.0) -> NumericFeature:
        """Return the feature ``(column - centre) / scale``."""
        if self.is_categorical(e):
            raise TermError(
                f"{e.value!r:.80} holds categories; test it with == or in {{...}}", e.at
            )
        return replace(in_column_units(self._reading(self._column(e))), centre=centre, scale=scale)

    def missing(self, e: Expression) -> Feature:
        """Return the feature that is 1 where a column is missing, else 0."""
        if self.is_categorical(e):
            return self.table(e, [(None, 1.0)], 0.0)
        return MissingFeature(self._column(e))

    def table(
        self, e: Expression, pairs: Iterable[tuple[Any, float]], default: float
    ) -> CategoryFeature:
        """Return the feature that gives some labels their values, and other cells the default."""
        column = self._columns[k := self._column(e)]
        if column.categories is None:
            advice = "compare it with a number, or list it in categorical_features"
            raise TermError(f"{e.value!r:.80} does not hold categories; {advice}", e.at)
        values = [default] * len(column.categories)
        missing = default
        for label, value in pairs:
            if (code := column.index.code(label)) >= 0:
                values[code] = value
            elif code == MISSING:
                missing = value
            else:
                self._unknown.setdefault(column.name, {})[label] = None
        return CategoryFeature(k, tuple(values), missing, default)

    def members(self, e: Expression, labels: Iterable[Any]) -> CategoryFeature:
        """Return the feature that is 1 for some labels and -1 for others, or 0 where neutral."""
        f = self.table(e, ((label, 1.0) for label in labels), -1.0)
        if not (own := self._reading(f.column)).shares:
            return f
        *values, missing, unseen = (
            side if side > 0 or value else 0.0
            for side, value in zip(
                (*f.values, f.missing, f.unseen),
                (*own.values, own.missing, own.unseen),
                strict=True,
            )
        )
        return CategoryFeature(f.column, tuple(values), missing, unseen, own.shares)

    def warn_of_unknown(self) -> None:
        """Warn of the labels that are no categories of the training table."""
        for name, labels in self._unknown.items():
            warn(
                f"terms name {listing([*labels])}, which column {name!r} does not have, or has too "
                "seldom to keep. They count as unseen categories."
            )
