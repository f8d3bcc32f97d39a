"""A model laid out by column: each column's own effect as one table, and then the interactions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial, reduce
from itertools import chain
from typing import NamedTuple

import numpy as np

from .._model.bins import Intervals
from .._model.card import Card
from .._model.features import CategoryFeature, Column
from .._model.model import Model
from .evaluation import evaluate_sum
from .folding import LinearForm
from .graph import Node, columns_under, leaves
from .pieces import (
    FIRST,
    LAST,
    Piece,
    Polynomial,
    Span,
    is_short,
    joined,
    pieces,
    substituted,
    weighted_sum,
)
from .ranking import Addend, part_shares
from .readable import FoldedModel, FoldedTerm, NameAllocator, is_plain
from .simplifying import Simplifier, category_table


class RangeTable(NamedTuple):
    """What a numeric column adds to some scores in each range, and where it is ``missing``."""

    rows: list[tuple[Span, tuple[LinearForm, ...]]]
    missing: tuple[float, ...]


# What a column adds: by range if it is numeric, and else one table of categories for each score.
EffectTable = RangeTable | tuple[CategoryFeature, ...]


class Effect(NamedTuple):
    """What one column adds on its own to some ``scores``, through terms of these ``numbers``."""

    name: str
    column: int
    scores: tuple[int, ...]
    numbers: tuple[int, ...]
    table: EffectTable


def _addends(term: FoldedTerm) -> Iterator[FoldedTerm | float]:
    """Yield the parts of a term that is a sum on several columns, and its constant."""
    number, coefficient, node = term
    if node.op == "sum" and len(columns_under(node)) > 1:
        for arg, factor in zip(node.args, node.value, strict=False):
            yield from _addends(FoldedTerm(number, coefficient * factor, arg))
        yield coefficient * node.value[-1]
    else:
        yield term


def _weighted(terms: Sequence[FoldedTerm]) -> list[tuple[float, Node]]:
    return [(coefficient, node) for _, coefficient, node in terms]


def _polynomial_on(span: Span, found: Sequence[Piece]) -> Polynomial:
    """Return the polynomial of the piece that holds a range."""
    return next(polynomial for (_, high), polynomial in found if high >= span.high)


def _stem(columns: Sequence[Column], k: int) -> str:
    return columns[k].name if is_plain(columns[k].name) else f"column_{k}"


class FormulaByColumn(FoldedModel):
    """A formula whose terms on one column are gathered in ``effects``, and the others simplified.

    Each score has effects of its own, and a column that has one smooth term keeps that term. With
    ``side_by_side``, each column has one effect for all scores. ``shares`` has the `part_shares` of
    each column's effect, by the column's index, and of each other node.
    """

    _max_shared = 16
    _max_line = 24

    def __init__(self, model: Model, side_by_side: bool = False) -> None:
        self._side_by_side = side_by_side
        self._pieces = cache(pieces)
        self._parts = defaultdict[int | Node, list[Addend]](list)
        self.effects = list[Effect]()
        super().__init__(model)
        self.shares = part_shares(model, self._parts)

    def _arrange(self) -> list[Node]:
        simplifier = Simplifier(self._folder, self.model.columns)
        # The nodes that the tables of ranges mention.
        self._in_tables = set[Node]()
        all_scores = tuple(range(len(self.sums)))
        by_column = [self._separated(score, simplifier) for score in all_scores]
        for scores in [all_scores] if self._side_by_side else [(score,) for score in all_scores]:
            for k in dict.fromkeys(k for score in scores for k in by_column[score]):
                self._add_effect(k, scores, [by_column[score].get(k, []) for score in scores])
        return [*super()._arrange(), *self._in_tables]

    def _separated(self, score: int, simplifier: Simplifier) -> dict[int, list[FoldedTerm]]:
        """Leave only simplified interactions in a sum, and return its other terms by column."""
        formula = self.sums[score]
        intercept = formula.intercept
        kept = dict[Node, FoldedTerm]()
        by_column = defaultdict[int, list[FoldedTerm]](list)

        def keep(term: FoldedTerm) -> None:
            self._parts[term.node].append((score, term))
            if earlier := kept.get(term.node):
                term = earlier._replace(coefficient=earlier.coefficient + term.coefficient)
            kept[term.node] = term

        for whole in formula.terms:
            is_offset = self.model.has_offset and whole.number == 1
            if is_offset or not is_short(whole.node):
                keep(whole)
                continue
            for term in _addends(whole):
                if not isinstance(term, FoldedTerm):
                    intercept += term
                elif len(columns_under(term.node)) == 1:
                    (k,) = columns_under(term.node)
                    by_column[k].append(term)
                    self._parts[k].append((score, term))
                else:
                    form = simplifier.form(term.node).times(term.coefficient)
                    intercept += form.constant
                    for node, coefficient in form.parts.items():
                        keep(FoldedTerm(term.number, coefficient, node))
        self.sums[score] = formula._replace(intercept=intercept, terms=[*kept.values()])
        return by_column

    def _add_effect(
        self, k: int, scores: tuple[int, ...], by_score: list[list[FoldedTerm]]
    ) -> None:
        """Gather the terms that column ``k`` has in each of some scores into one effect."""
        column = self.model.columns[k]
        terms = list(chain(*by_score))
        nodes = [term.node for term in terms]
        sums = list(map(_weighted, by_score))
        table: EffectTable
        if column.categories is None:
            table = self._range_table(k, sums, nodes)
            is_smooth = len(table.rows) == len(terms) == 1 and not leaves(nodes, ["missing"])
            if is_smooth and not self._side_by_side:
                self.sums[scores[0]].terms.extend(terms)
                return
            for _, forms in table.rows:
                self._in_tables.update(node for form in forms for node in form.parts)
        else:
            table = tuple(category_table(addends, k, column) for addends in sums)
        stem = f"{_stem(self.model.columns, k)}_effect"
        name = self.namer.exact(stem if len(scores) == len(self.sums) else f"{stem}_{scores[0]}")
        numbers = tuple(dict.fromkeys(term.number for term in terms if term.number))
        self.effects.append(Effect(name, column=k, scores=scores, numbers=numbers, table=table))

    def _range_table(
        self, k: int, sums: list[list[tuple[float, Node]]], nodes: list[Node]
    ) -> RangeTable:
        """Return the table of a numeric column, given each score's weighted sum of its nodes."""

        def values_at(cell: float) -> tuple[float, ...]:
            return tuple(evaluate_sum(addends, k, np.array([cell])).item() for addends in sums)

        inputs = leaves(nodes, ["input"])
        self._in_tables.update(inputs)
        if not inputs:
            forms = tuple(LinearForm({}, value) for value in values_at(0.0))
            return RangeTable([(Span(FIRST, LAST), forms)], values_at(np.nan))
        x = inputs[0]
        pieces_of = {node: self._pieces(node, x) for node in nodes}
        edges = sorted({edge for found in pieces_of.values() for span, _ in found for edge in span})
        by_span = []
        for span in map(Span, edges, edges[1:]):
            on_span = {node: _polynomial_on(span, found) for node, found in pieces_of.items()}
            totals = [
                weighted_sum((weight, on_span[node]) for weight, node in addends)
                for addends in sums
            ]
            by_span.append((span, totals))
        rows = [
            (span, tuple(self._from_edge(total, x, span) for total in totals))
            for span, totals in joined(by_span)
        ]
        return RangeTable(rows, values_at(np.nan))

    def _from_edge(self, polynomial: Polynomial, x: Node, span: Span) -> LinearForm:
        """Return a polynomial as its value at an edge of its range, and its change from there."""
        origin = next((edge.value for edge in span if edge not in (FIRST, LAST)), x.value.fill)
        shifted = self._folder.shifted(x, origin)
        is_point = span.low.value == span.high.value
        parts = {}
        polynomial = substituted(polynomial, shifted, origin)
        for monomial in sorted(polynomial, key=len):
            if monomial and not (is_point and shifted in monomial):
                node = reduce(partial(self._folder.graph.node, "product"), monomial)
                parts[node] = float(polynomial[monomial])
        return LinearForm(parts, float(polynomial.get((), 0)))


def card_effects(card: Card, columns: Sequence[Column], namer: NameAllocator) -> Iterator[Effect]:
    """Yield the points of each of a card's columns."""
    for bins, points in card.characteristics:
        table: EffectTable
        if isinstance(bins, Intervals):
            spans = map(Span, (FIRST, *bins.edges), (*bins.edges, LAST))
            forms = [(LinearForm({}, value),) for value in points[:-1]]
            table = RangeTable(list(zip(spans, forms, strict=True)), missing=points[-1:])
        else:
            places = bins.places(np.arange(bins.n_categories, dtype=float))
            values = tuple(points[place] for place in places)
            table = (CategoryFeature(bins.column, values, missing=points[-1], unseen=points[-2]),)
        name = namer.exact(f"{_stem(columns, bins.column)}_points")
        yield Effect(name, column=bins.column, scores=(0,), numbers=(), table=table)
