"""One run: rounds of stepwise search and of evolution, until a formula is exact or none gains."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from .._evolution.strategy_runner import LastVisit, record_visit
from .._training.history.metrics import TrainingMetrics
from .._training.history.recorder import HistoryRecorder, hardness
from .._training.history.records import RunResult
from .._training.parallel.progress import JobResult
from .._training.parallel.stopping import StopToken
from .._training.preprocessing.problem import OutputSpec, TrainingSet
from ..subsets import Outcome
from .evolution import evolution_rounds
from .fitting import Fit
from .formula import Formula
from .params import SymbolicParams
from .rows import Split, read_sample
from .search import Search

# The rows on which a run compares its formulas, and the formulas that a round extends.
SEARCH_ROWS, _STEPS_PER_ROUND = 4096, 10
# The nats by which a round must shorten the best description to count as a gain.
_LEAST_GAIN = 1.0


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
    rng, recorder = np.random.default_rng(seed), HistoryRecorder()
    problem, rows = data.whole_problem(output), rng.permutation(split.training)[:SEARCH_ROWS]
    sample, held_out = read_sample(problem, rows), read_sample(problem, split.held_out, False)
    search = Search(sample, params.vocabulary, params.max_instructions)
    for formula in given:
        search.start_from(formula)
    if params.max_rounds:
        search.start_from_regressions(stop)
        search.start_from_sums(stop)
    rounds = evolution_rounds(search, problem, split.excluded, params, rng, stop)
    visit = LastVisit(0, rows, Outcome(np.zeros(1, bool), np.arange(0), np.zeros(0)))
    least, last_gain = np.inf, 0
    for n_rounds in count():
        champion = search.champion
        stop.report(loss := Fit(held_out, champion.formula).loss())
        record_visit(recorder, visit._replace(step=n_rounds + 1), sample.row_evaluations, loss)
        if champion.length < least - _LEAST_GAIN:
            least, last_gain = champion.length, n_rounds
        is_stalled = 2 * (n_rounds - last_gain) >= params.max_rounds
        if search.is_exact or is_stalled or n_rounds == params.max_rounds or stop.expired:
            break
        search.advance(_STEPS_PER_ROUND, stop)
        visit = visit if search.is_exact else next(rounds, visit)
    error = champion.loss**0.5
    metrics = TrainingMetrics(error, error, 0.0, 0.0, not champion.size, champion.loss)
    costs = champion.size, recorder.elapsed, sample.row_evaluations
    result = RunResult(seed, metrics, *costs, recorder.history(), hardness([recorder], np.asarray))
    return JobResult([member.formula for member in search.best.values()], result)
