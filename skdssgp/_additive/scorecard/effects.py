"""The effect of each column of a model without interactions, as a table of fine bins."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._data import Table
from ..._formula.attribution import Attribution
from ..._formula.evaluation import evaluate_nodes
from ..._formula.graph import Node, reachable
from ..._model.bins import Bins, Edge, Groups, Intervals
from ..._model.features import MAX_UNGROUPED, Column
from ..._model.model import Link, Model
from ..._training.preprocessing.thresholds import round_cuts
from ..._utils.memory import chunks
from ..._utils.typing import Floats, Indices, Mask
from ..._utils.warnings import listing
from .steps import find_steps

# The number of round values at which a slope may be cut.
_N_CANDIDATES = 48


class BinnedEffect(NamedTuple):
    """Fine bins of a column, the bin of each row, and the weighted mean effect in each bin.

    The effect is smooth except where a bin ``ends_at_step``. Each of the special ``codes`` has a
    bin to itself.
    """

    bins: Bins
    places: Indices
    values: Floats
    ends_at_step: Mask
    codes: Sequence[float]

    def totals(self, by_row: Floats) -> Floats:
        """Return each bin's sum of a figure of the rows."""
        return np.bincount(self.places, by_row, len(self.bins)).astype(float)


def check_additive(model: Model, purpose: str) -> None:
    """Raise unless a sum of terms has one score, and each term reads one column."""
    if model.link is Link.SOFTMAX:
        raise ValueError(
            f"{purpose} has one score, and this model has {len(model.classes)} classes."
        )
    (function,) = model.functions
    for number, program in enumerate(function.programs, start=1):
        columns = function.columns_of(program)
        if len(columns) > 1:
            names = listing([model.columns[k].name for k in sorted(columns)])
            raise ValueError(
                f"{purpose} needs a model without interactions, but term_{number} reads {names}. "
                "Fit with interaction_cst='no_interactions'."
            )


def column_cells(table: Table, column: int) -> Floats:
    """Return all the cells of one column."""
    return table.cells(np.arange(table.n_rows), np.array([column]))[:, 0]


def _evaluated(effect: Node, column: int, cells: Floats) -> Floats:
    nodes = reachable([effect])
    values = np.empty(len(cells))
    for chunk in chunks(len(cells), len(nodes)):
        values[chunk] = evaluate_nodes(nodes, {column: cells[chunk]})[effect]
    return values


def _fine_groups(k: int, column: Column, effect_of: Callable[[Floats], Floats]) -> Groups:
    """Return the groups of categories that have one effect, in their order or from the lowest up.

    Of many categories without an order, those that have the effect of unseen ones go with them.
    """
    n_categories = len(column.categories or ())
    codes = np.array(column.order or range(n_categories), int)
    if not column.order and n_categories > MAX_UNGROUPED:
        codes = codes[effect_of(codes.astype(float)) != effect_of(np.array([-1.0]))]
    singles = Groups(k, tuple(zip(codes.tolist())), n_categories, bool(column.order))
    return singles.merged(effect_of(singles.examples()))[0]


class AdditiveModel:
    """A model's score as a ``base`` and an effect of each column, with a training mean of zero."""

    def __init__(self, model: Model) -> None:
        attribution = Attribution(model)
        self.base = attribution.bases[0]
        self._parts = attribution.parts[0]
        self._nothing = attribution.graph.number(0)
        self._columns = model.columns
        self._constraints = model.constraints

    def effect(
        self, k: int, table: Table, weights: Floats, fixed: Bins | None = None
    ) -> BinnedEffect:
        """Return the effect of a column on some weighted rows, in fine bins or ``fixed`` ones."""
        column = self._columns[k]
        codes = self._constraints.codes_of(k)
        node = self._parts.get(k, self._nothing)
        cells = column_cells(table, k)
        effect_of = partial(_evaluated, node, k)
        bins: Bins
        if fixed or column.categories is not None:
            bins = fixed or _fine_groups(k, column, effect_of)
            ends_at_step = np.ones(len(bins), bool)
        else:
            values = cells[np.isfinite(cells)]
            steps = find_steps(node, k, np.unique(values)).union(*map(Edge.around, codes))
            cuts = round_cuts(values[~np.isin(values, codes)], column.kind, _N_CANDIDATES)
            edges = sorted(steps.union(map(Edge, cuts)))
            bins = Intervals(k, tuple(edges))
            # The last interval and the bin of missing cells end at no edge.
            ends_at_step = np.array([edge in steps for edge in edges] + [False, False])
        # A mean is taken about one cell of the bin, so that a flat effect stays exactly flat.
        places = bins.places(cells)
        examples = effect_of(bins.examples())
        excess = np.bincount(places, weights * (effect_of(cells) - examples[places]), len(bins))
        means = examples + excess / np.maximum(np.bincount(places, weights, len(bins)), 1e-300)
        return BinnedEffect(bins, places, values=means, ends_at_step=ends_at_step, codes=codes)
