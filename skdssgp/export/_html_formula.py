"""The model in the report: a card's points, or a table for each column and the interactions."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from .._formula.effects import Effect, FormulaByColumn, RangeTable
from .._formula.graph import Node
from .._formula.notation import WordNotation
from .._formula.text import NeutralNotation, notes
from .._model.card import Card
from .._model.features import MAX_UNGROUPED, CategoryFeature
from .._model.model import Model
from .._utils.statistics import ratios
from ._html_markup import BarCell, NumberCell, group, number, paragraph, percent, subheading, table
from ._html_rows import ReportRows

# The classes whose values fit beside each other on a page.
_MAX_CLASSES = 6


class _ReportNotation(NeutralNotation, WordNotation):
    times = " \N{MULTIPLICATION SIGN} "

    def power(self, base: str, exponent: float) -> str:
        return f"{base}\N{SUPERSCRIPT TWO}" if exponent == 2 else f"{base}^{exponent:g}"


def points_tables(model: Model, card: Card, rows: ReportRows) -> Iterator[str]:
    """Yield a card's bins and points, and how the report's rows fall in them."""
    sign = "+" if card.slope > 0 else "-"
    yield paragraph(
        "A row gets the points of one bin from each table, and they add up to its total. Its "
        f"score is {card.intercept:.8g} {sign} {abs(card.slope):.8g} "
        "\N{MULTIPLICATION SIGN} total. Shares and event rates are those of this report's rows."
    )
    widest = max((np.ptp(points) for _, points in card.characteristics), default=0) or 1
    tables = []
    every = np.arange(rows.table.n_rows)
    for bins, points in card.characteristics:
        column = model.columns[bins.column]
        places = bins.places(rows.table.cells(every, np.array([bins.column]))[:, 0])
        totals = np.bincount(places, rows.weights, len(bins))
        cells: dict[str, Iterable[Any]] = {
            "Bin": bins.labels(column),
            "Points": map(NumberCell, points),
            "": (BarCell((value - min(points)) / widest) for value in points),
            "Share": map(percent, totals / totals.sum()),
        }
        if len(rows.y):
            events = np.bincount(places, rows.weights * rows.y, len(bins))
            cells["Event rate"] = map(percent, ratios(events, totals))
        tables.append(table(zip(*cells.values(), strict=True), list(cells), column.name))
    yield group("columns", tables)


class FormulaTables:
    """Writes a formula whose effects stand side by side, as tables with a column for each score."""

    def __init__(self, formula: FormulaByColumn) -> None:
        self._formula = formula
        self._model = formula.model
        self._notation = _ReportNotation(formula)

    def _by_score(
        self, header: Sequence[str], value: str, rows: Iterable[Sequence[Any]], caption: str = ""
    ) -> Iterator[str]:
        """Yield a table whose last cells are a ``value`` for each score; several, if it is wide."""
        listed = list(rows)
        names = list(map(str, self._model.classes)) if len(self._model.functions) > 1 else [value]
        first = len(header)
        for start in range(0, len(names), _MAX_CLASSES):
            block = slice(start, start + _MAX_CLASSES)
            cells = ([*row[:first], *row[first:][block]] for row in listed)
            yield table(cells, [*header, *names[block]], caption)

    def _number(self, value: float) -> NumberCell:
        return NumberCell(self._notation.coefficient(value))

    def _categories(self, features: Sequence[CategoryFeature]) -> Iterator[tuple[Any, ...]]:
        """Yield the rows of some tables of one column, with equal categories on one row."""
        categories = self._model.columns[features[0].column].categories or ()
        by_score = [feature.all_values for feature in features]
        *known, missing, unseen = zip(*by_score, strict=True)
        labels: dict[tuple[float, ...], list[str]] = {}
        for category, values in zip(categories, known, strict=True):
            if values != unseen or len(categories) <= MAX_UNGROUPED:
                labels.setdefault(values, []).append(self._notation.label(category))
        rows = [(", ".join(labels[values]), values) for values in sorted(labels, reverse=True)]
        for label, values in (*rows, ("other", unseen), ("missing", missing)):
            yield label, *map(self._number, values)

    def _effect(self, effect: Effect) -> Iterator[str]:
        k = effect.column
        notation = self._notation
        caption = notation.column(k)
        if k in self._formula.shares:
            caption += f" ({self._formula.shares[k]:.0%})"
        if not isinstance(effect.table, RangeTable):
            return self._by_score(["Category"], "Adds", self._categories(effect.table), caption)
        rows = []
        for span, forms in effect.table.rows:
            cells = [
                notation.linear(form) if form.parts else self._number(form.constant)
                for form in forms
            ]
            rows.append((notation.within(k, span), *cells))
        rows.append(("missing", *map(self._number, effect.table.missing)))
        return self._by_score(["Range"], "Adds", rows, caption)

    def _interactions(self) -> Iterator[str]:
        formula = self._formula
        weights: dict[Node, list[float]] = {}
        for score, total in enumerate(formula.sums):
            for _, weight, node in total.terms:
                weights.setdefault(node, [0.0] * len(formula.sums))[score] = weight
        if weights:
            yield subheading(
                "Interactions and the offset" if self._model.has_offset else "Interactions"
            )
            rows = (
                (
                    self._notation.use(node),
                    number(formula.shares.get(node, np.nan), ".1%"),
                    *map(self._number, weights[node]),
                )
                for node in sorted(weights, key=lambda node: -formula.shares.get(node, 0))
            )
            yield from self._by_score(["Formula", "Share"], "Weight", rows)

    def _named_parts(self) -> Iterator[str]:
        notation = self._notation
        definitions = []
        lookups = []
        for node, name in notation.named:
            if node.op == "lookup":
                header = notation.column(node.value.column), "Value"
                lookups.append(table(self._categories([node.value]), header, caption=name))
            else:
                definitions.append((name, notation.definition(node)))
        if notation.named:
            yield subheading("Named parts")
        if definitions:
            yield table(definitions, ("Name", "Stands for"))
        if lookups:
            yield group("flowing", lookups)

    def _readings(self) -> Iterator[str]:
        notation = self._notation
        rows = []
        yield subheading("How cells are read")
        if sentences := " ".join(notes(self._formula)):
            yield paragraph(sentences)
        for node in self._formula.inputs:
            feature = node.value
            low, high, fill = (
                notation.value(node, x) for x in (feature.low, feature.high, feature.fill)
            )
            if_missing = "an error" if feature.column in self._model.required_columns else fill
            clipping = f"{low} to {high}" if feature.is_clipped else ""
            rows.append((notation.column(feature.column), clipping, if_missing))
        if rows:
            yield table(rows, ("Column", "Clipped to", "If missing, in a formula"))
        for test, conditions in notation.neutral.items():
            means = ((notation.use(node), self._number(mean)) for node, mean in conditions)
            yield table(means, (f"If {notation.membership(test.value)}", "Counts as"))

    def elements(self) -> Iterator[str]:
        """Yield the whole formula."""
        formula = self._formula
        yield paragraph(
            "The score is a constant, plus what each column adds on its own, plus each interaction "
            "times its weight. A share in per cent says how much of the model's effect a part has. "
            "Values are shown to six digits, and thresholds in full."
        )
        constants = [("Constant", *(self._number(total.intercept) for total in formula.sums))]
        yield from self._by_score([""], "Adds", constants)
        effects = sorted(formula.effects, key=lambda effect: -formula.shares.get(effect.column, 0))
        yield group("flowing", chain.from_iterable(map(self._effect, effects)))
        yield from self._interactions()
        yield from self._named_parts()
        yield from self._readings()
