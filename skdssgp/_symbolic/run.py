"""One run: rounds of stepwise search and of evolution, until a formula is exact or none gains."""

from collections.abc import Sequence

import numpy as np

from .._evolution.strategy_runner import LastVisit
from .._history.metrics import TrainingMetrics
from .._history.recorder import HistoryRecorder, hardness
from .._history.records import RunResult
from .._parallel.progress import JobResult
from .._parallel.stopping import StopToken
from .._preprocessing.problem import OutputSpec, TrainingSet
from ..subsets import Outcome
from .evolution import Evolution
from .fitting import Fit
from .formula import Formula
from .params import SymbolicParams
from .rows import Split, read_sample
from .search import Search

# The rows on which a run compares its formulas, and the formulas that a round extends.
SEARCH_ROWS, _STEPS_PER_ROUND = 4096, 10


@np.errstate(all="ignore")
def run_search(
    output: OutputSpec,
    split: Split,
    given: Sequence[Formula],
    params: SymbolicParams,
    seed: int,
    data: TrainingSet,
    stop: StopToken,
) -> JobResult[list[Formula]]:
    """Return the best formula of each size."""
    rng, recorder, problem = (
        np.random.default_rng(seed),
        HistoryRecorder(),
        data.whole_problem(output),
    )
    rows = rng.permutation(split.training)[:SEARCH_ROWS]
    sample, held_out = read_sample(problem, rows), read_sample(problem, split.held_out, False)
    search = Search(sample, params.vocabulary, params.max_instructions)
    for formula in given:
        search.start_from(formula)
    if params.max_rounds:
        search.start_from_regressions(stop)
        search.start_from_sums(stop)
    evolution: Evolution | None = None
    visit = LastVisit(0, rows, Outcome(np.zeros(1, bool), np.arange(0), np.zeros(0)))
    least, last_gain, n_evaluations = np.inf, 0, 0
    for n_rounds in range(params.max_rounds + 1):
        champion = search.champion
        n_evaluations = sample.row_evaluations + (
            evolution.evolver.row_evaluations if evolution else 0
        )
        loss, (_, block, outcome) = Fit(held_out, champion.formula).loss(), visit
        stop.report(loss)
        if recorder.is_due():
            subset = block[outcome.subset]
            recorder.record(n_evaluations, loss, block, outcome.error, subset, outcome.difficulty)
        if champion.length < least - 1:
            least, last_gain = champion.length, n_rounds
        is_stalled = 2 * (n_rounds - last_gain) >= params.max_rounds
        if search.is_exact or is_stalled or n_rounds == params.max_rounds or stop.expired:
            break
        search.advance(_STEPS_PER_ROUND, stop)
        if params.evolution and not search.is_exact:
            evolution = evolution or Evolution(
                search,
                problem.without_weight(split.excluded),
                params.evolution,
                params.strategy,
                rng,
                stop,
            )
            visit = evolution.evolve() or visit
    error = champion.loss**0.5
    metrics = TrainingMetrics(error, error, 0.0, 0.0, not champion.size, champion.loss)
    records = recorder.history(), hardness([recorder], lambda own: own)
    result = RunResult(seed, metrics, champion.size, recorder.elapsed, n_evaluations, *records)
    return JobResult([member.formula for member in search.best.values()], result)
