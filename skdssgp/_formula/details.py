"""Saying what about a column pushes a row's score up, as nodes that Python and SQL both run.

That is its category, that it is missing, or else whatever has the largest share of its part: its
own effect or a factor of an interaction. A function of one column is told by the widest range
around the cell on which it stays on one side of its mean.
"""

import sys
from functools import cache
from itertools import pairwise

import numpy as np

from .._model.bins import Edge, Intervals
from .._model.categories import spelling
from .._model.features import CategoryFeature, MissingFeature, NumericFeature
from .._model.temporal import DAY
from .._utils.decimals import roundest_within, significant
from .._utils.typing import Floats
from .attribution import Attribution, Shares
from .background import training_cells
from .evaluation import evaluate_sum
from .folding import ConstantFolder
from .graph import Node, columns_under, reachable
from .notation import WordNotation
from .pieces import FIRST, LAST, Span, pieces
from .simplifying import NEGATED, Simplifier, flattened

# What is said of a cell: the first of these, and then its category or one of the others.
IS, MISSING, UNSEEN = "{} is ", "missing", "another category"


def _probes(cells: Floats, intervals: Intervals, f: NumericFeature) -> Floats:
    """Return the distinct finite cells in order, and more where those leave a column unseen.

    That is in any interval that has none, and in doubling steps out to the column's limits.
    """
    cells = cells[np.isfinite(cells)]
    values = [edge.value for edge in intervals.edges] or [f.fill]
    bounds = np.array([values[0] - 1, *values, values[-1] + 1])
    middles = bounds[:-1] / 2 + bounds[1:] / 2
    middles = middles[~np.isin(intervals.places(middles), intervals.places(cells))]
    ends = [[cells.min(initial=f.fill)], [cells.max(initial=f.fill)]]
    shares = 0.5 ** np.arange(40)
    tails = (1 - shares) * ends + shares * [[f.low], [f.high]]
    return np.unique(np.concatenate([cells, middles, *tails]))


class _Details:
    """For each column its ``texts``, and in ``places`` a node that picks one for each row."""

    def __init__(self, attribution: Attribution) -> None:
        self._attribution = attribution
        self._graph = attribution.graph
        self._columns = attribution.model.columns
        self._cells = training_cells(attribution.model)
        self._words = WordNotation(self._columns, [], {})
        self._side = cache(self._side_of_mean)
        self.texts: dict[int, dict[str, int]] = {k: {} for k in attribution.model.used_columns}
        self.places = attribution.of_predicted(
            [
                {k: self._detail(k, own) for k, own in shares.items()}
                for shares in attribution.shares
            ]
        )

    def _place(self, k: int, text: str) -> Node:
        return self._graph.number(self.texts[k].setdefault(text, len(self.texts[k])))

    def _detail(self, k: int, shares: Shares) -> Node:
        g = self._graph
        (name, categories) = (self._columns[k].name, self._columns[k].categories)
        missing = self._place(k, IS.format(name) + MISSING)
        if categories is not None:
            labels = [*map(spelling, categories), UNSEEN]
            *known, unseen = (self._place(k, IS.format(name) + label).value for label in labels)
            f = CategoryFeature(k, tuple(known), missing.value, unseen)
            return g.node("lookup", value=f, low=0.0, high=len(labels))
        rivals = [(share, self._side(k, factor)) for factor, share in shares.factors.items()]
        if shares.own.op != "number" or not rivals:
            rivals.insert(0, (shares.centred(g), self._range(k, shares.own, shares.centre)))
        while len(rivals) > 1:  # in pairs, which keeps the SQL shallow
            pairs = zip(rivals[::2], rivals[1::2], strict=False)
            winners = [(g.max(a, b), g.choose(g.sub(b, a), 0.0, y, x)) for (a, x), (b, y) in pairs]
            rivals = winners + rivals[2 * len(winners) :]
        is_missing = g.node("missing", value=MissingFeature(k), low=0.0, high=1.0)
        return g.choose(is_missing, 0.5, missing, rivals[0][1])

    def _side_of_mean(self, k: int, factor: Node) -> Node:
        """Return the place of a condition that says on which side of its mean a factor is."""
        mean = self._attribution.background.mean(factor)
        if len(columns_under(factor)) == 1:
            return self._range(k, factor, mean)
        folder = ConstantFolder([factor])
        simplifier = Simplifier(folder, self._columns)
        whole = folder.as_node(folder.forms[factor])
        form = simplifier.form(whole)
        level = significant(mean, 3)
        if len(form.parts) == 1:  # whose scale the comparison will not show
            ((part, scale),) = form.parts.items()
            inner = 0.5 if part.op == "test" else significant((mean - form.constant) / scale, 3)
            level = form.constant + scale * inner
        test = simplifier.comparison(form, ">", level)
        (node,), (sign, threshold) = test.args, test.value
        words = WordNotation(self._columns, reachable([node]), {})
        above, below = (
            self._place(k, f"{words.column(k)}: {words.use(node)} {own} {words.number(threshold)}")
            for own in (sign, NEGATED[sign])
        )
        return self._graph.choose(factor, level, above, below)

    def _range(self, k: int, function: Node, mean: float) -> Node:
        """Return the place of the range around a cell where a function does not pass its mean."""
        g = self._graph
        ends = [FIRST, *self._crossings(k, function, mean), LAST]
        *lower, place = (
            self._place(k, self._words.within(k, Span(*pair))) for pair in pairwise(ends)
        )
        reach = sys.float_info.max
        f = NumericFeature(k, 0.0, -reach, reach, 0.0, 1.0)
        cell = g.node("input", value=f, low=-reach, high=reach)
        for edge, below in reversed([*zip(ends[1:], lower, strict=False)]):
            if edge.is_closed:
                place = g.choose(cell, edge.value, place, below)
            else:
                place = g.choose(g.sub(g.number(0), cell), -edge.value, below, place)
        return place

    def _crossings(self, k: int, function: Node, mean: float) -> list[Edge]:
        """Return where a function of a column passes a level: at its steps, or on round values."""
        form = flattened(ConstantFolder([function]).forms[function])
        if not (inputs := [node for node in reachable(form.parts) if node.op == "input"]):
            return []
        spans = (span for node in form.parts for span, _ in pieces(node, inputs[0]))
        edges = sorted({span.high for span in spans} - {LAST})
        probes = _probes(self._cells[k], Intervals(k, tuple(edges)), inputs[0].value)
        addends = ((weight, node) for node, weight in form.parts.items())
        is_above = evaluate_sum(addends, k, probes) > mean - form.constant
        changes = np.flatnonzero(is_above[:-1] != is_above[1:])
        lows, highs = probes[changes], probes[changes + 1]
        unit = DAY if self._columns[k].kind.is_temporal else 1
        round_values = roundest_within(lows / unit, highs / unit) * unit
        return [
            next((edge for edge in edges if low <= edge.last < high), Edge(between))
            for low, high, between in zip(lows, highs, round_values.tolist(), strict=True)
        ]


def reason_texts(
    attribution: Attribution, detail: bool
) -> tuple[dict[int, list[str]], dict[int, Node]]:
    """Return the texts that may stand for each column, and the nodes that pick one by its place."""
    if detail:
        details = _Details(attribution)
        return {k: [*texts] for k, texts in details.texts.items()}, details.places
    names = {k: [attribution.model.columns[k].name] for k in attribution.model.used_columns}
    return names, dict.fromkeys(names, attribution.graph.number(0))
