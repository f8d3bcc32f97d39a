"""What a fit of a formula starts from: its features, its rows, and the formulas that are known."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from ..._data import Table
from ..._formula.terms.parsing import ParsedTerm
from ..._model.features import Feature
from ..._training.context import FitContext
from ..._training.preprocessing.problem import OutputSpec
from ..._training.preprocessing.target_encoding import CrossFittedTable
from ..._utils.memory import rows_in_budget
from ..._utils.sampling import MEDIUM_SAMPLE
from ..._utils.typing import Indices
from ..fitting.least_squares import Measurements
from ..fitting.noise import Noise
from ..fitting.panel import Panel
from ..formulas.algebra import with_joined_numbers
from ..formulas.compiling import whole_program
from ..formulas.formula import Formula, TooLargeError
from ..params import SymbolicParams
from .given import earlier_formulas, translated, users_formulas
from .rows import SEARCH_ROWS, TrainValidationSplit, read_inputs, relevant_inputs
from .units import Units

# The search reads at most this many features.
_MAX_INPUTS = 64
# The rows that fit the numbers of a given formula, or those of many categories.
_MANY_ROWS = 2**17


def _relevant_features(context: FitContext, rows: Indices) -> list[int]:
    """Return the indices of the features that are worth a search."""
    (output,) = context.outputs
    rows = rows[: min(SEARCH_ROWS, rows_in_budget(len(output.features) + 1, 1 / 8))]
    inputs = read_inputs(context.pool.data.whole_problem(output), rows)
    return relevant_inputs(inputs, context.data.y[rows], _MAX_INPUTS)


def _output(context: FitContext, kept: Sequence[int], features: Sequence[Feature]) -> OutputSpec:
    """Return the features of the model and of the search, of which the first are those ``kept``."""
    (output,) = context.outputs
    table = context.pool.data.table
    searched = [output.features[k] for k in kept]
    for added in features[len(kept) :]:
        searched.append(table.reading(added) if isinstance(table, CrossFittedTable) else added)
    return OutputSpec(0, tuple(searched), tuple(features))


def _measurements(context: FitContext, output: OutputSpec, rows: Indices) -> Measurements:
    data = context.data
    weights = np.ones(len(rows))
    # Inverse variances may span more decades than the weights of a problem, which are float32.
    if data.sample_weight is not None:
        weights = data.sample_weight[rows].astype(float) / data.sample_weight.max()
    inputs = read_inputs(context.pool.data.whole_problem(output), rows)
    return Measurements(inputs, data.y[rows], weights, data.design_effect)


def _codes(table: Table, column: int, rows: Indices) -> Indices:
    """Return the categories of some rows, as `Constant` numbers them."""
    cells = table.cells(rows, np.array([column]))[:, 0]
    missing = len(table.columns[column].categories or ())
    return np.where(cells < 0, missing + 1, np.nan_to_num(cells, nan=missing)).astype(int)


class Experiment:
    """The ``rows`` of a fit in the ``units`` of the search, and as ``user_rows`` in the user's.

    The ``training`` rows come first, and then the ``validation`` rows. ``groups`` are theirs, and
    ``codes`` are their categories, if constants go by those. The ``given`` formulas are in the
    user's units, and those ``resumed`` from a warm start in the search's.
    """

    def __init__(
        self,
        context: FitContext,
        params: SymbolicParams,
        terms: Sequence[ParsedTerm],
        by: int | None,
    ) -> None:
        data = context.data
        max_rows = MEDIUM_SAMPLE if params.max_rounds and by is None else _MANY_ROWS
        self.split = TrainValidationSplit.of(
            data.whole_problem(), max_rows, may_hold_out=by is None
        )

        # The formulas append any further features that they need.
        kept = _relevant_features(context, self.split.training)
        features = [context.outputs[0].model_features[k] for k in kept]
        written = list(users_formulas(terms, data.table, features))
        known = params.vocabulary.with_formulas(
            with_joined_numbers(formula) for formula, _ in written
        ).with_operators_inlined()
        self.resumed = [
            formula
            for start in context.warm_starts
            for formula in earlier_formulas(start, features)
            if known.allows(formula)
        ]
        self.output = _output(context, kept, features)

        places = np.append(self.split.training, self.split.validation)
        n_training = len(self.split.training)
        rows = _measurements(context, self.output, places)
        self.units = Units(features, rows.y)
        self.user_rows = rows._replace(inputs=self.units.user_inputs(rows.inputs))
        self.rows = rows._replace(y=rows.y / self.units.target_unit)
        self.training = self.rows.take(slice(n_training))
        self.validation = self.rows.take(slice(n_training, None))
        self.codes = None if by is None else _codes(data.table, by, places)
        self.groups = None if data.groups is None else data.groups[places]

        self.noise = Noise.of_loss(params.loss, rows.y)
        self._sample = Panel(self.user_rows.take(slice(min(n_training, SEARCH_ROWS))), self.noise)
        self.given = [formula.identifiable(self._sample.whole) for formula in written]

    def fitted_given(self) -> Iterator[Formula]:
        """Yield the given formulas fitted, in the units and the normal form of the search."""
        features = self.units.features
        for formula in self.given:
            with suppress(TooLargeError):
                fitted = with_joined_numbers(self._sample.fit(formula).common)
                program = whole_program(self.units.to_search(fitted))
                yield translated(program, features, list(features))
