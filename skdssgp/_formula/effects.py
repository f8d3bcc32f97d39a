"""A model laid out by column: each column's own effect as one table, and then the interactions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial, reduce
from typing import NamedTuple

import numpy as np

from .._model.bins import Intervals
from .._model.card import Card
from .._model.features import CategoryFeature, Column
from .._model.model import Model
from .evaluation import evaluate_sum
from .folding import ConstantFolder, LinearForm
from .graph import Node, columns_under, reachable
from .pieces import (
    FIRST,
    LAST,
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


class Effect(NamedTuple):
    """What one column adds on its own to some ``scores``, through the terms of these ``numbers``.

    The ``table`` of a categorical column has a feature for each score.
    """

    name: str
    column: int
    scores: tuple[int, ...]
    numbers: tuple[int, ...]
    table: RangeTable | tuple[CategoryFeature, ...]


def _addends(term: FoldedTerm) -> Iterator[FoldedTerm | float]:
    """Yield the parts of a term that is a sum on several columns, and its constant."""
    number, coefficient, node = term
    if node.op == "sum" and len(columns_under(node)) > 1:
        for arg, factor in zip(node.args, node.value, strict=False):
            yield from _addends(FoldedTerm(number, coefficient * factor, arg))
        yield coefficient * node.value[-1]
    else:
        yield term


def _leaves(terms: Sequence[FoldedTerm], op: str) -> list[Node]:
    return [node for node in reachable(term.node for term in terms) if node.op == op]


def _stem(columns: Sequence[Column], k: int) -> str:
    return columns[k].name if is_plain(columns[k].name) else f"column_{k}"


class FormulaByColumn(FoldedModel):
    """A formula whose terms on one column are gathered in ``effects``, and the others simplified.

    Each score has effects of its own, and a column that is one smooth term stays that term. If they
    are to stand ``side_by_side``, each column has one effect for all scores. ``shares`` has the
    `part_shares` of each column's own effect, by its index, and of each other node.
    """

    _max_shared, _max_line = 16, 24

    def __init__(self, model: Model, side_by_side: bool = False) -> None:
        self._side_by_side = side_by_side
        self._pieces = cache(pieces)
        self.effects = list[Effect]()
        self.shares = dict[int | Node, float]()
        super().__init__(model)

    def _arrange(self, folder: ConstantFolder) -> list[Node]:
        self._folder, self._simplifier = folder, Simplifier(folder, self.model.columns)
        self._parts = defaultdict[int | Node, list[Addend]](list)
        by_column = [self._separated(score) for score in range(len(self.sums))]
        every = tuple(range(len(self.sums)))
        for scores in [every] if self._side_by_side else [(score,) for score in every]:
            for k in dict.fromkeys(k for score in scores for k in by_column[score]):
                self._add_effect(k, scores, [by_column[score].get(k, []) for score in scores])
        self.shares = part_shares(self.model, self._parts)
        tables = [effect.table for effect in self.effects if isinstance(effect.table, RangeTable)]
        forms = (form for table in tables for _, row in table.rows for form in row)
        own = (term for terms in by_column for of_column in terms.values() for term in of_column)
        in_tables = {*(node for form in forms for node in form.parts), *_leaves([*own], "input")}
        return [*super()._arrange(folder), *in_tables]

    def _separated(self, score: int) -> dict[int, list[FoldedTerm]]:
        """Leave only simplified interactions in a sum, and return its other terms by column."""
        intercept = self.sums[score].intercept
        kept = dict[Node, FoldedTerm]()
        by_column = defaultdict[int, list[FoldedTerm]](list)

        def keep(number: int | None, coefficient: float, node: Node) -> None:
            first = kept.get(node, FoldedTerm(number, 0.0, node))
            kept[node] = first._replace(coefficient=first.coefficient + coefficient)
            self._parts[node].append((score, FoldedTerm(number, coefficient, node)))

        for whole in self.sums[score].terms:
            is_offset = self.model.has_offset and whole.number == 1
            if is_offset or not is_short(whole.node):
                keep(*whole)
                continue
            for term in _addends(whole):
                if not isinstance(term, FoldedTerm):
                    intercept += term
                elif len(columns := columns_under(term.node)) == 1:
                    by_column[min(columns)].append(term)
                    self._parts[min(columns)].append((score, term))
                else:
                    form = self._simplifier.form(term.node).times(term.coefficient)
                    intercept += form.constant
                    for node, coefficient in form.parts.items():
                        keep(term.number, coefficient, node)
        self.sums[score] = self.sums[score]._replace(intercept=intercept, terms=[*kept.values()])
        return by_column

    def _add_effect(self, k: int, scores: tuple[int, ...], terms: list[list[FoldedTerm]]) -> None:
        column = self.model.columns[k]
        every = [term for own in terms for term in own]
        table: RangeTable | tuple[CategoryFeature, ...]
        if column.categories is None:
            table = self._range_table(k, terms)
            is_smooth = len(table.rows) == len(every) == 1 and not _leaves(every, "missing")
            if is_smooth and not self._side_by_side:
                self.sums[scores[0]].terms.extend(every)
                return
        else:
            table = tuple(category_table(_weighted(own), k, column) for own in terms)
        stem = f"{_stem(self.model.columns, k)}_effect"
        name = self.namer.exact(stem if len(scores) == len(self.sums) else f"{stem}_{scores[0]}")
        numbers = tuple(dict.fromkeys(term.number for term in every if term.number))
        self.effects.append(Effect(name, k, scores, numbers, table))

    def _range_table(self, k: int, terms: list[list[FoldedTerm]]) -> RangeTable:
        """Return the table of a numeric column's terms in each score."""
        missing = tuple(evaluate_sum(_weighted(own), k, np.array([np.nan])).item() for own in terms)
        every = [term for own in terms for term in own]
        if not (inputs := _leaves(every, "input")):
            present = (evaluate_sum(_weighted(own), k, np.zeros(1)).item() for own in terms)
            return RangeTable(
                [(Span(FIRST, LAST), tuple(LinearForm({}, x) for x in present))], missing
            )
        found = {term.node: self._pieces(term.node, inputs[0]) for term in every}
        edges = sorted({edge for own in found.values() for span, _ in own for edge in span})
        rows = []
        for span in map(Span, edges, edges[1:]):
            there = {
                node: next(polynomial for (_, high), polynomial in own if high >= span.high)
                for node, own in found.items()
            }
            rows.append((span, [weighted_sum((c, there[n]) for _, c, n in own) for own in terms]))
        return RangeTable(
            [
                (span, tuple(self._from_edge(own, inputs[0], span) for own in polynomials))
                for span, polynomials in joined(rows)
            ],
            missing,
        )

    def _from_edge(self, polynomial: Polynomial, x: Node, span: Span) -> LinearForm:
        """Return a polynomial as its value at an edge of its range, and its change from there."""
        origin = next((edge.value for edge in span if edge not in (FIRST, LAST)), x.value.fill)
        shifted = self._folder.as_node(LinearForm({x: 1.0}, -origin))
        parts = {}
        polynomial = substituted(polynomial, shifted, origin)
        for monomial in sorted(polynomial, key=len):
            if monomial and not (shifted in monomial and span.low.value == span.high.value):
                node = reduce(partial(self._folder.graph.node, "product"), monomial)
                parts[node] = float(polynomial[monomial])
        return LinearForm(parts, float(polynomial.get((), 0)))


def _weighted(terms: Sequence[FoldedTerm]) -> list[tuple[float, Node]]:
    return [(coefficient, node) for _, coefficient, node in terms]


def card_effects(card: Card, columns: Sequence[Column], namer: NameAllocator) -> Iterator[Effect]:
    """Yield the points of each of a card's columns."""
    for bins, points in card.characteristics:
        table: RangeTable | tuple[CategoryFeature, ...]
        if isinstance(bins, Intervals):
            spans = map(Span, (FIRST, *bins.edges), (*bins.edges, LAST))
            rows = [
                (span, (LinearForm({}, own),)) for span, own in zip(spans, points, strict=False)
            ]
            table = RangeTable([*rows], points[-1:])
        else:
            values = tuple(
                points[place] for place in bins.places(np.arange(bins.n_categories, dtype=float))
            )
            table = (CategoryFeature(bins.column, values, points[-1], points[-2]),)
        name = namer.exact(f"{_stem(columns, bins.column)}_points")
        yield Effect(name, bins.column, (0,), (), table)
