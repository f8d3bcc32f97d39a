"""One run: rounds of stepwise search and of evolution, until a formula is exact or none gains."""

from collections.abc import Iterator, Sequence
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
from ..fitting.noise import Noise, finite_loss
from ..formulas.formula import Formula
from ..inputs.rows import SEARCH_ROWS, SMALL_TABLE_ROWS
from ..params import SymbolicParams
from .evolution import evolution_rounds
from .stepwise import FormulaSearch

# A round extends this many formulas.
_STEPS_PER_ROUND = 10
# A round counts as a gain if it shortens the best description by this many nats.
_MIN_GAIN = 1.0
# A search of one category passes on this many forms, for all categories to judge.
_N_FORMS = 100


class Task(NamedTuple):
    """What a run searches: the ``training`` rows, which have these ``places`` in the table.

    It starts from the ``given`` formulas, and from the first of the ``noises``. Evolution reads the
    table itself: the features of the ``output``, the target over its unit, and no ``excluded`` row.
    If the rows are those of ``one_category``, more than the best formulas are of interest.
    """

    training: Measurements
    validation: Measurements
    places: Indices
    given: Sequence[Formula]
    noises: Sequence[Noise]
    output: OutputSpec
    target_unit: float
    excluded: Indices
    one_category: bool = False


class Findings(NamedTuple):
    """The best ``formulas`` of a run, and the ``noise`` under which its rows are likeliest."""

    noise: Noise
    formulas: list[Formula]


def _length(search: FormulaSearch) -> float:
    """Return the description length of a search's champion together with its noise."""
    return search.champion.length + search.sample.noise.cost


class _RivalSearches:
    """A search under each noise. They share their best formulas, and the ``leader`` goes on."""

    def __init__(self, rows: Measurements, task: Task, params: SymbolicParams) -> None:
        samples = (FittingRows(rows, noise) for noise in task.noises)
        self.searches = [
            FormulaSearch(sample, params.vocabulary, params.max_instructions) for sample in samples
        ]
        self.leader = self.searches[0]
        self._started: set[FormulaSearch] = set()
        self._advanced: set[FormulaSearch] = set()
        self._shared: set[Formula] = set()
        for formula in task.given:
            self.leader.start_from(formula)

    def start(self, search: FormulaSearch, stop: StopToken) -> None:
        """Give a search its first formulas, unless it has them."""
        if search not in self._started:
            self._started.add(search)
            search.start_from_regressions(stop)
            search.start_from_sums(stop)

    def _share(self, source: FormulaSearch) -> None:
        for scored in source.by_size.values():
            if scored.formula not in self._shared:
                self._shared.add(scored.formula)
                for search in self.searches:
                    if search is not source:
                        search.adopt(scored.formula)

    def advance(self, stop: StopToken) -> None:
        """Run a round of the leader, and choose the next. On few rows, all get a first round."""
        is_for_all = not self._advanced and self.leader.sample.n_rows <= SMALL_TABLE_ROWS
        for search in self.searches if is_for_all else [self.leader]:
            self.start(search, stop)
            search.advance(_STEPS_PER_ROUND, stop)
            if search not in self._advanced and not search.is_done(stop):
                search.start_from_curves(stop)
            self._advanced.add(search)
            if search.is_exact:
                self.leader = search
                return
            self._share(search)
        self.leader = min(self.searches, key=_length)


@np.errstate(all="ignore")
def run_search(
    task: Task, params: SymbolicParams, seed: int, data: TrainingSet, stop: StopToken
) -> JobResult[Findings]:
    """Return the best formula of each size."""
    rng = np.random.default_rng(seed)
    recorder = HistoryRecorder()
    chosen = rng.permutation(len(task.places))[:SEARCH_ROWS]
    rivals = _RivalSearches(task.training.take(chosen), task, params)
    training = rivals.leader.sample
    validation = training
    if len(task.validation.y):
        validation = FittingRows(task.validation, training.noise, has_logarithms=False)
    if params.max_rounds:
        rivals.start(rivals.leader, stop)

    def loss_on(sample: FittingRows, formula: Formula) -> float:
        return finite_loss(Fit(sample, formula).loss() * task.target_unit**2)

    def evolution() -> Iterator[LastVisit]:
        # This copies the whole target, so it waits until a round asks for it.
        if params.evolution:
            problem = data.whole_problem(task.output)
            problem = replace(problem, y=problem.y / task.target_unit)
            yield from evolution_rounds(
                lambda: rivals.leader,
                problem.without_weight(task.excluded),
                params=params.evolution,
                strategy=params.strategy,
                rng=rng,
                stop=stop,
            )

    visits = evolution()
    # Without evolution there are no subsets, and every round records this visit.
    no_outcome = Outcome(np.zeros(1, bool), np.arange(0), np.zeros(0))
    visit = LastVisit(0, task.places[chosen], no_outcome)
    least_length = np.inf
    last_gain = 0
    for n_rounds in count():
        search = rivals.leader
        champion = search.champion
        loss = loss_on(validation, champion.formula)
        n_evaluations = sum(rival.sample.row_evaluations for rival in rivals.searches)
        stop.report(loss)
        record_visit(recorder, visit._replace(step=n_rounds + 1), n_evaluations, loss)
        # While nothing is explained, no round counts as one without gain.
        if _length(search) < least_length - _MIN_GAIN or not champion.size:
            least_length = _length(search)
            last_gain = n_rounds
        is_stalled = n_rounds - last_gain >= params.max_rounds / 2
        if is_stalled or n_rounds == params.max_rounds or search.is_done(stop):
            break
        rivals.advance(stop)
        if not rivals.leader.is_exact:
            visit = next(visits, visit)
    if params.max_rounds and not search.is_done(stop):
        search.go_past_champion()

    loss = loss_on(training, champion.formula)
    metrics = TrainingMetrics(
        loss=loss**0.5,
        training_error=loss**0.5,
        detection_rate=0.0,
        false_positive_rate=0.0,
        degenerate=not champion.size,
        squared_error=loss,
    )
    result = RunResult(
        seed=seed,
        metrics=metrics,
        n_instructions=champion.size,
        fit_time=recorder.elapsed,
        row_evaluations=n_evaluations,
        history=recorder.history(),
        hardness=hardness([recorder], np.asarray),
    )
    found = list(search.by_size.values())
    if task.one_category:
        found += sorted(search.tried.values(), key=lambda scored: scored.length)[:_N_FORMS]
    return JobResult(Findings(search.sample.noise, [scored.formula for scored in found]), result)
