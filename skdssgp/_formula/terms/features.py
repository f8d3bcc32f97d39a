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

    def _column(self, expr: Expression) -> int:
        if expr.op != "column":
            raise TermError("Expected the name of a column", expr.at)
        if expr.value not in self._places:
            near = get_close_matches(expr.value[:100], self._places, 1)
            hint = f"; the nearest is {near[0]!r:.80}" if near else ""
            quoting = "A name that is not one word goes in backticks"
            raise TermError(f"X has no column {expr.value!r:.80}{hint}. {quoting}", expr.at)
        return self._places[expr.value]

    def is_categorical(self, expr: Expression) -> bool:
        return expr.op == "column" and self._columns[self._column(expr)].categories is not None

    def number(self, expr: Expression, centre: float = 0.0, scale: float = 1.0) -> NumericFeature:
        """Return the feature ``(column - centre) / scale``."""
        if self.is_categorical(expr):
            raise TermError(
                f"{expr.value!r:.80} holds categories; test it with == or in {{...}}", expr.at
            )
        return replace(
            in_column_units(self._reading(self._column(expr))), centre=centre, scale=scale
        )

    def missing(self, expr: Expression) -> Feature:
        """Return the feature that is 1 where a column is missing, else 0."""
        if self.is_categorical(expr):
            return self.table(expr, [(None, 1.0)], default=0.0)
        return MissingFeature(self._column(expr))

    def table(
        self, expr: Expression, pairs: Iterable[tuple[Any, float]], default: float
    ) -> CategoryFeature:
        """Return the feature that gives some labels their values, and other cells the default."""
        k = self._column(expr)
        column = self._columns[k]
        if column.categories is None:
            advice = "compare it with a number, or list it in categorical_features"
            raise TermError(f"{expr.value!r:.80} does not hold categories; {advice}", expr.at)
        values = [default] * len(column.categories)
        missing = default
        for label, value in pairs:
            code = column.index.code(label)
            if code >= 0:
                values[code] = value
            elif code == MISSING:
                missing = value
            else:
                self._unknown.setdefault(column.name, {})[label] = None
        return CategoryFeature(k, tuple(values), missing, default)

    def members(self, expr: Expression, labels: Iterable[Any]) -> CategoryFeature:
        """Return the feature that is 1 for some labels and -1 for others, or 0 where neutral."""
        sides = self.table(expr, [(label, 1.0) for label in labels], default=-1.0)
        reading = self._reading(sides.column)
        if not reading.shares:
            return sides
        # The fit's own table is zero on neutral cells. They stay so, unless a label names them.
        *values, missing, unseen = (
            side if side > 0 or value else 0.0
            for side, value in zip(sides.all_values, reading.all_values, strict=True)
        )
        return CategoryFeature(sides.column, tuple(values), missing, unseen, shares=reading.shares)

    def warn_of_unknown(self) -> None:
        """Warn of the labels that are no categories of the training table."""
        for name, labels in self._unknown.items():
            warn(
                f"terms name {listing([*labels])}, which column {name!r} does not have, or has too "
                "seldom to keep. They count as unseen categories."
            )
