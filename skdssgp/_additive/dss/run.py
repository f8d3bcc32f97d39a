"""One run: a sum gains evolved terms in rounds, until its held-out rows stop it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._evolution.strategy_runner import record_visit
from ..._evolution.workspace import Workspace
from ..._glm.stopping import EarlyStopping
from ..._training.history.metrics import SAMPLE_SIZE, metrics_by_class
from ..._training.history.recorder import HistoryRecorder, hardness
from ..._training.history.records import RunResult
from ..._training.parallel.stopping import StopToken
from ..._training.preprocessing.problem import Problem
from ..._utils.sampling import MEDIUM_SAMPLE
from .layers import LayerInputs
from .params import SumParams
from .proposals import Proposals, TermProposer
from .rows import LoadedRows, likelihood_rows
from .selection import TermSelector
from .sums import Sum

# The most terms that join in a round, for each `MEDIUM_SAMPLE` of rows, and the informative rows
# that it takes to judge one.
_MAX_ADDED, _ROWS_PER_TERM = 12, 10
# The standard errors by which a later sum may be worse, and still be kept, if it will be averaged.
_MARGIN = 0.2


class Start(NamedTuple):
    """The sum that a run starts from, and the number of rows on which it chooses terms."""

    sum: Sum
    n_rows: int


class Grown(NamedTuple):
    """A run's best sum, with its loss on the held-out rows as minus a log-likelihood.

    ``unexplained`` is that loss as a share of a constant's, and ``start_loss`` is that of the sum
    that it started from. There is a result for each class.
    """

    sum: Sum
    loss: float
    unexplained: float
    start: Start
    start_loss: float
    population: Proposals | None
    results: Sequence[RunResult]


def grow(
    training: Problem,
    validation: Problem,
    class_indices: Sequence[int],
    start: Start,
    inputs: LayerInputs,
    params: SumParams,
    seed: int,
    stop: StopToken,
) -> Grown:
    """Return the best sum of a run. In each round, terms are evolved and the best of them join."""
    recorder, rng, loss = HistoryRecorder(), np.random.default_rng(seed), params.loss
    if params.is_cascade:
        inputs = inputs.with_terms_of(start.sum, training, params.evolution, rng)
    rows = likelihood_rows(training, loss, start.n_rows, rng)
    loaded = LoadedRows(Workspace(training, inputs.terms, squashes=False), rows)
    # Runs are compared on these rows, so all draw the same.
    held_out = LoadedRows(
        Workspace(validation),
        likelihood_rows(validation, loss, SAMPLE_SIZE, np.random.default_rng(0), 0.0),
    )
    # A sum that stands alone must win by as much.
    margin = _MARGIN if params.is_averaged else -_MARGIN
    stopping = EarlyStopping[Sum](held_out.rows, rows.baseline, margin, params.patience)
    start_loss = stopping.update(start.sum, held_out.scores(start.sum)) * held_out.rows.total_weight
    stopping.postpone()

    def unexplained() -> float:
        return min(stopping.unexplained, 1.0)

    selector = TermSelector(loaded, start.sum, unexplained(), training.model_features, params, rng)
    proposer = TermProposer(training, class_indices, inputs, params, rng, stop)
    n_added = _MAX_ADDED * max(len(rows) // MEDIUM_SAMPLE, 1)
    n_added = min(n_added, max(training.n_informative // _ROWS_PER_TERM, 2))
    current = selector.current
    while proposals := proposer.propose(current, loaded, selector.glm.derivatives()[0]):
        selector.select(proposals, n_added, unexplained())
        stopping.update(current := selector.current, held_out.scores(current))
        if visit := proposer.last_visit:
            visit = visit._replace(step=proposer.n_visits)
            record_visit(recorder, visit, proposer.row_evaluations, stopping.mean_loss)
        stop.report(stopping.mean_loss)
        if stopping.has_stalled or stopping.unexplained < loss.resolution:
            break

    best, records = stopping.best, (recorder.history(), hardness([recorder], lambda rows: rows))
    costs = best.size, recorder.elapsed, proposer.row_evaluations
    metrics = metrics_by_class(loaded.scores(best), rows.y, rows.weights)
    results = [RunResult(seed, of_class, *costs, *records) for of_class in metrics]
    held_out_loss = held_out.rows.total(held_out.rows.losses(held_out.scores(best)))
    return Grown(
        best, held_out_loss, unexplained(), start, start_loss, proposer.last_population, results
    )
