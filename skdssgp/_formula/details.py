"""Saying what about a column pushes a row's score up, as nodes that Python and SQL both run.

The detail is the cell's category, or that it is missing. Otherwise it describes whatever has the
largest share of the column's part: its main effect, or a factor of an interaction. A function of
one column is described by the widest range around the cell on which it does not cross its mean.
"""

import sys
from dataclasses import replace
from functools import cache

import numpy as np

from .._model.bins import Edge, Intervals
from .._model.categories import spelling
from .._model.features import CategoryFeature, NumericFeature
from .._model.temporal import DAY
from .._utils.decimals import roundest_within, significant
from .._utils.typing import Floats
from .attribution import Attribution, Shares
from .background import training_cells
from .evaluation import evaluate_sum
from .folding import NEGATED, ConstantFolder
from .graph import Node, columns_under, leaves, reachable
from .notation import WordNotation
from .pieces import FIRST, LAST, Span, pieces
from .simplifying import Simplifier, flattened

# A detail is this, filled with the column's name, and then a category, `MISSING` or `UNSEEN`.
IS = "{} is "
MISSING = "missing"
UNSEEN = "another category"


def _probes(cells: Floats, intervals: Intervals, feature: NumericFeature) -> Floats:
    """Return sorted values at which to try a function of a column.

    They are the finite ``cells``, the middle of each interval that has none of those, and steps of
    doubling length from the outermost cells to the column's limits.
    """
    cells = cells[np.isfinite(cells)]
    values = [edge.value for edge in intervals.edges] or [feature.fill]
    bounds = np.array([values[0] - 1, *values, values[-1] + 1])
    middles = bounds[:-1] / 2 + bounds[1:] / 2
    middles = middles[~np.isin(intervals.places(middles), intervals.places(cells))]
    ends = [[cells.min(initial=feature.fill)], [cells.max(initial=feature.fill)]]
    fractions = 0.5 ** np.arange(40)
    tails = (1 - fractions) * ends + fractions * [[feature.low], [feature.high]]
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
        by_score = [
            {k: self._detail(k, shares) for k, shares in by_column.items()}
            for by_column in attribution.shares
        ]
        self.places = attribution.of_predicted(by_score)

    def _place(self, k: int, text: str) -> Node:
        """Return the place of a text among those of column ``k``, where it is added if new."""
        return self._graph.number(self.texts[k].setdefault(text, len(self.texts[k])))

    def _detail(self, k: int, shares: Shares) -> Node:
        """Return the place of the text that describes each row's cell in column ``k``."""
        g = self._graph
        column = self._columns[k]
        opening = IS.format(column.name)
        missing = self._place(k, opening + MISSING)
        if column.categories is not None:
            labels = [*map(spelling, column.categories), UNSEEN]
            *known, unseen = (self._place(k, opening + label).value for label in labels)
            return g.lookup(CategoryFeature(k, tuple(known), missing.value, unseen))
        # Each rival is a share of the column's part, and the place of its text. The largest wins.
        rivals = [(share, self._side(k, factor)) for factor, share in shares.factors.items()]
        if shares.main_effect.op != "number" or not rivals:
            rivals.insert(0, (shares.centred(g), self._range(k, shares.main_effect, shares.centre)))
        while len(rivals) > 1:  # in pairs, which keeps the SQL shallow
            pairs = zip(rivals[::2], rivals[1::2], strict=False)
            winners = [
                (g.max(a, b), g.choose(g.sub(b, a), 0.0, place_of_b, place_of_a))
                for (a, place_of_a), (b, place_of_b) in pairs
            ]
            rivals = winners + rivals[2 * len(winners) :]
        ((_, place),) = rivals
        return g.choose(g.missing(k), 0.5, missing, place)

    def _side_of_mean(self, k: int, factor: Node) -> Node:
        """Return the place of a condition that says on which side of its mean a factor is."""
        mean = self._attribution.background.mean(factor)
        if len(columns_under(factor)) == 1:
            return self._range(k, factor, mean)
        folder = ConstantFolder([factor])
        simplifier = Simplifier(folder, self._columns)
        form = simplifier.form(folder.node_of(factor))
        level = significant(mean, 3)
        if len(form.parts) == 1:
            # The comparison will not show the part's scale, so the level is rounded without it.
            ((part, scale),) = form.parts.items()
            inner = 0.5 if part.op == "test" else significant((mean - form.constant) / scale, 3)
            level = form.constant + scale * inner
        test = simplifier.comparison(form, ">", level)
        sign, threshold = test.value
        words = WordNotation(self._columns, reachable(test.args), {})
        left = f"{words.column(k)}: {words.use(test.args[0])}"
        above = self._place(k, f"{left} {sign} {words.number(threshold)}")
        below = self._place(k, f"{left} {NEGATED[sign]} {words.number(threshold)}")
        return self._graph.choose(factor, level, above, below)

    def _range(self, k: int, function: Node, mean: float) -> Node:
        """Return the place of the range around a cell where a function does not pass its mean."""
        g = self._graph
        edges = self._crossings(k, function, mean)
        spans = map(Span, [FIRST, *edges], [*edges, LAST])
        places = [self._place(k, self._words.within(k, span)) for span in spans]
        reach = sys.float_info.max
        cell = g.input(replace(NumericFeature.unscaled(k, fill=0.0), low=-reach, high=reach))
        place = places.pop()
        for edge in reversed(edges):
            below = places.pop()
            if edge.is_closed:
                place = g.choose(cell, edge.value, place, below)
            else:
                place = g.choose(g.negated(cell), -edge.value, below, place)
        return place

    def _crossings(self, k: int, function: Node, mean: float) -> list[Edge]:
        """Return where a function of a column passes a level: at its steps, or on round values."""
        form = flattened(ConstantFolder([function]).forms[function])
        inputs = leaves(form.parts, ["input"])
        if not inputs:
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
