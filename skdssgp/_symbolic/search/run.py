"""One run: rounds of stepwise search and of evolution, until a formula is exact or none gains."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from ..._evolution.strategy_runner import LastVisit, record_visit
from ..._training.history.metrics import TrainingMetrics
from ..._training.history.recorder import HistoryRecorder, hardness
from ..._training.history.records import RunResult
from ..._training.parallel.progress import JobResult
from ..._training.parallel.stopping import StopToken
from ..._training.preprocessing.problem import OutputSpec, TrainingSet
from ..._utils.typing import Indices
from ...subsets import Outcome
from ..fitting.least_squares import Fit, FittingRows, Measurements
from ..fitting.noise import Noise
from ..formulas.formula import Formula
from ..inputs.rows import FEW_TO_HOLD_OUT
from ..params import SymbolicParams
from .evolution import evolution_rounds
from .stepwise import FormulaSearch

# The rows on which a run compares its formulas, and the formulas that a round extends.
SEARCH_ROWS, _STEPS_PER_ROUND = 4096, 10
# The nats by which a round must shorten the best description to count as a gain.
_LEAST_GAIN = 1.0
# The nats that it takes to say that errors are not all equal.
_NOISE_COST = 2.0
# The forms that a search of one category passes on, for all categories to judge.
_N_FORMS = 100


class Task(NamedTuple):
    """What a run searches: the ``training`` rows, which have these ``places`` in the table.

    It starts from the ``given`` formulas, and from the first of the ``noises``. Evolution reads the
    table itself: the features of the ``output``, the target over its ``unit``, and no ``excluded``
    row. If the rows are those of ``one_category``, more than the best formulas are of interest.
    """

    training: Measurements
    held_out: Measurements
    places: Indices
    given: Sequence[Formula]
    noises: Sequence[Noise]
    output: OutputSpec
    unit: float
    excluded: Indices
    one_category: bool = False


class Findings(NamedTuple):
    """The best ``formulas`` of a run, and the ``noise`` under which its rows are likeliest."""

    noise: Noise
    formulas: list[Formula]


def noise_cost(noise: Noise) -> float:
    """Return the nats that it takes to describe a noise."""
    return _NOISE_COST if noise.knee else 0.0


class _Rivals:
    """A search under each noise. They share their best formulas, and the ``leader`` goes on."""

    def __init__(self, rows: Measurements, task: Task, params: SymbolicParams) -> None:
        samples = (FittingRows(rows, noise) for noise in task.noises)
        self.searches = [
            FormulaSearch(own, params.vocabulary, params.max_instructions) for own in samples
        ]
        self.leader = self.searches[0]
        self._started: set[FormulaSearch] = set()
        self._advanced: set[FormulaSearch] = set()
        self._shared: set[Formula] = set()
        for formula in task.given:
            self.leader.start_from(formula)

    def start(self, search: FormulaSearch, stop: StopToken) -> None:
        """Give a search its first members, unless it has them."""
        if search not in self._started:
            self._started.add(search)
            search.start_from_regressions(stop)
            search.start_from_sums(stop)

    def _share(self, source: FormulaSearch) -> None:
        for member in [*source.best.values()]:
            if member.formula not in self._shared:
                self._shared.add(member.formula)
                for search in self.searches:
                    if search is not source:
                        search.adopt(member.formula)

    def advance(self, stop: StopToken) -> None:
        """Run a round of the leader, and choose the next. On few rows, all get a first round."""
        is_first = not self._advanced and self.leader.sample.n_rows <= FEW_TO_HOLD_OUT
        for search in self.searches if is_first else [self.leader]:
            self.start(search, stop)
            search.advance(_STEPS_PER_ROUND, stop)
            if search not in self._advanced and not (search.is_exact or stop.expired):
                search.start_from_curves(stop)
            self._advanced.add(search)
            if search.is_exact:
                self.leader = search
                return
            self._share(search)
        self.leader = min(self.searches, key=_length)


def _length(search: FormulaSearch) -> float:
    return search.champion.length + noise_cost(search.sample.noise)


@np.errstate(all="ignore")
def run_search(
    task: Task, params: SymbolicParams, seed: int, data: TrainingSet, stop: StopToken
) -> JobResult[Findings]:
    """Return the best formula of each size."""
    rng = np.random.default_rng(seed)
    recorder = HistoryRecorder()
    chosen = rng.permutation(len(task.places))[:SEARCH_ROWS]
    rivals = _Rivals(task.training.take(chosen), task, params)
    own = rivals.leader.sample
    held_out = FittingRows(task.held_out, own.noise, False) if len(task.held_out.y) else own
    if params.max_rounds:
        rivals.start(rivals.leader, stop)
    problem = data.whole_problem(task.output)
    problem = replace(problem, y=problem.y / task.unit).without_weight(task.excluded)
    rounds = evolution_rounds(lambda: rivals.leader, problem, params, rng, stop)
    nothing = Outcome(np.zeros(1, bool), np.arange(0), np.zeros(0))
    visit = LastVisit(0, task.places[chosen], nothing)
    least = np.inf
    last_gain = 0
    for n_rounds in count():
        search = rivals.leader
        champion = search.champion
        loss = min(Fit(held_out, champion.formula).loss() * task.unit**2, 1e300)
        n_evaluations = sum(each.sample.row_evaluations for each in rivals.searches)
        stop.report(loss)
        record_visit(recorder, visit._replace(step=n_rounds + 1), n_evaluations, loss)
        # While nothing is explained, no round counts as one without gain.
        if _length(search) < least - _LEAST_GAIN or not champion.size:
            least = _length(search)
            last_gain = n_rounds
        is_stalled = 2 * (n_rounds - last_gain) >= params.max_rounds
        if search.is_exact or is_stalled or n_rounds == params.max_rounds or stop.expired:
            break
        rivals.advance(stop)
        visit = visit if rivals.leader.is_exact else next(rounds, visit)
    if params.max_rounds and not (search.is_exact or stop.expired):
        search.go_past_champion()
    loss = min(Fit(own, champion.formula).loss() * task.unit**2, 1e300)
    metrics = TrainingMetrics(loss**0.5, loss**0.5, 0.0, 0.0, not champion.size, loss)
    costs = champion.size, recorder.elapsed, n_evaluations
    result = RunResult(seed, metrics, *costs, recorder.history(), hardness([recorder], np.asarray))
    members = [*search.best.values()]
    if task.one_category:
        members += sorted(search.tried.values(), key=lambda member: member.length)[:_N_FORMS]
    return JobResult(Findings(search.sample.noise, [m.formula for m in members]), result)
