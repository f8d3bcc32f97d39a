"""One sum's layers: its rows, the runs that it takes, and when it ends."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..._evolution.workspace import Workspace
from ..._glm.splitting import Holdout
from ..._glm.stopping import SOLVED
from ..._model.program import Program
from ..._training.history.metrics import SAMPLE_SIZE
from ..._training.history.records import RunRecord
from ..._training.parallel.progress import JobResult
from ..._training.parallel.stopping import StopToken
from ..._training.preprocessing.problem import OutputSpec, Problem, TrainingSet
from ..._utils.memory import rows_in_budget
from .layers import LayerInputs
from .linear import linear_sum
from .params import SumParams
from .rows import LoadedRows, likelihood_rows
from .run import Grown, Start, grow
from .selection import TermSelector
from .sums import Sum

# Rows on which the first layer chooses its terms. If the linear model's loss on them is small,
# they hold too few errors to learn from, and the layer gets more.
_N_ROWS, _SMALL_LOSS = 10_000, 500.0
# The terms of a warm start are first fitted as if they left this share of the loss. The ridge for
# what the linear model leaves would shrink them until they no longer paid.
_RESUMED_UNEXPLAINED = 0.1


class ChainSetup(NamedTuple):
    """What all the runs of one sum share, such as the rows that it holds out.

    With ``partition_rows`` it trains on only one ``part`` of the others. ``earlier`` are the terms
    of a warm start.
    """

    params: SumParams
    output: OutputSpec
    class_indices: Sequence[int]
    inputs: LayerInputs
    earlier: Sequence[Program]
    holdout: Holdout
    part: int
    partition_seed: int

    def _first_start(self, problem: Problem, rng: np.random.Generator) -> Start:
        """Return the linear model, with any earlier terms."""
        params, features = self.params, problem.model_features
        loaded = LoadedRows(Workspace(problem), likelihood_rows(problem, params.loss, _N_ROWS, rng))
        start, rows = linear_sum(loaded, features, params, rng), loaded.rows
        loss = rows.total(rows.losses(loaded.scores(start)))
        if self.earlier:
            # They join all at once, since some pay only beside others.
            start = start.with_terms(self.earlier)
            start = TermSelector(loaded, start, _RESUMED_UNEXPLAINED, features, params, rng).current
        return Start(start, large_sample_size(problem) if loss < _SMALL_LOSS else _N_ROWS)

    def run(
        self, start: Start | None, seed: int, data: TrainingSet, stop: StopToken
    ) -> JobResult[Grown]:
        """Return the result of one run. That of a first layer has no ``start`` yet."""
        everything, params = data.whole_problem(self.output), self.params
        training = everything.without_weight(self.holdout.excluded)
        if params.partition_rows:
            training = training.partition(self.part, params.n_runs, self.partition_seed)
        start = start or self._first_start(training, np.random.default_rng([seed, 1]))
        validation = everything.take(self.holdout.validation)
        grown = grow(
            training, validation, self.class_indices, start, self.inputs, params, seed, stop
        )
        return JobResult(grown, grown.results[0])


def large_sample_size(problem: Problem) -> int:
    """Return the rows in a sample that should have the rare ones too."""
    return min(max(rows_in_budget(len(problem.features), 1 / 16), _N_ROWS), SAMPLE_SIZE)


@dataclass(eq=False)
class Chain:
    """One sum while it gains layers. ``first`` and ``best`` are its first and last layers' runs.

    With ``scorer_loss``, the user's scorer judges the runs in place of their log loss.
    """

    setup: ChainSetup
    scorer_loss: Callable[[Sum], float] | None
    first: Grown | None = None
    best: Grown | None = None
    least_loss: float = math.inf
    n_layers: int = 0
    is_growing: bool = True
    records: list[RunRecord] = field(default_factory=list)

    @property
    def start(self) -> Start | None:
        """What the next layer starts from.

        What is left to find is ever smaller, so it gets twice the rows, as far as memory allows. A
        table that is all but solved has little more to show.
        """
        if not self.best:
            return None
        n_rows = self.best.start.n_rows
        if self.best.unexplained < SOLVED:
            return Start(self.best.sum, n_rows)
        width = 2 * len(self.setup.inputs.cuts) + len(self.best.sum.terms)
        return Start(self.best.sum, max(min(2 * n_rows, rows_in_budget(width, 2)), n_rows))

    def extend(self, runs: Sequence[Grown]) -> None:
        """Go on from the best of some runs, if that is the first or does better. If not, end."""
        losses = [self.scorer_loss(run.sum) if self.scorer_loss else run.loss for run in runs]
        place = min(range(len(runs)), key=lambda k: (losses[k], runs[k].sum.size))
        # Less than a unit of log-likelihood is no evidence.
        is_kept = not self.best or losses[place] < self.least_loss - (not self.scorer_loss)
        self.records += [
            RunRecord(class_index, self.n_layers, is_kept and k == place, result)
            for k, run in enumerate(runs)
            for class_index, result in zip(self.setup.class_indices, run.results, strict=True)
        ]
        if is_kept:
            self.first = self.first or runs[place]
            self.best, self.least_loss = runs[place], losses[place]
            self.n_layers += 1
        self.is_growing = is_kept and self.n_layers < self.setup.params.n_layers


def justified_runs(chains: Sequence[Chain]) -> list[Grown]:
    """Return the last run of each chain that has one, with the sum that the model should take.

    That is the sum which the chain started from, unless evolution has gained a unit of held-out
    log-likelihood for each chain. A user's scorer is not overruled.
    """
    pairs = [(chain.first, chain.best) for chain in chains if chain.first and chain.best]
    gain = sum(first.start_loss - best.loss for first, best in pairs)
    if gain > len(pairs) or chains[0].scorer_loss:
        return [best for _, best in pairs]
    return [best._replace(sum=first.start.sum) for first, best in pairs]
