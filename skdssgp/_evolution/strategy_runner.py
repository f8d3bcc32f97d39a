"""Running a subset strategy's visits on an evolver."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._kernels.layout import LOG_LOSS, VISIT, Labels, RowSource, Schedule
from .._kernels.loading import weigh_rows
from .._kernels.visits import run_schedule
from .._training.history.recorder import HistoryRecorder
from .._training.parallel.stopping import StopToken
from .._training.preprocessing.problem import Problem
from .._utils.typing import Indices
from ..subsets import Outcome, SubsetStrategy, Visit
from ..subsets._protocol import Visits
from ..subsets._scheduled import adapted, follow, schedule_of
from .evolver import Evolver, empty_report
from .visit_checks import PackedBlocks, VisitRule, as_visits, checked_blocks, checked_rule
from .workspace import n_tiles


class LastVisit(NamedTuple):
    """The visit before a pause: its number in the run, its block's rows, and what came of it."""

    step: int
    rows: Indices
    outcome: Outcome


def record_visit(
    recorder: HistoryRecorder, visit: LastVisit, row_evaluations: int, loss: float
) -> None:
    """Record the state of a run at a pause."""
    step, rows, outcome = visit
    if recorder.is_due(step):
        recorder.record(
            row_evaluations, loss, rows, outcome.error, rows[outcome.subset], outcome.difficulty
        )


def run_strategy(
    evolver: Evolver,
    strategy: SubsetStrategy,
    problem: Problem,
    interval: Callable[[int], int],
    rng: np.random.Generator,
    stop: StopToken,
) -> Iterator[LastVisit]:
    """Run a strategy's visits, until they end or the time is up.

    This pauses after the last visit, and whenever one ends ``interval(tournaments so far)`` or more
    tournaments after the last pause.
    """
    y = problem.y.view()
    run = evolver.run
    y.flags.writeable = False
    weights = np.empty(0, np.float32) if problem.weights is None else problem.weights.view()
    weights.flags.writeable = False
    labels = Labels(y, weights, np.array(problem.counts, float), problem.totals)
    name = type(strategy).__name__
    strategy = adapted(strategy, bool(run["fitness"] == LOG_LOSS), bool(run["as_published"]))
    if (schedule := schedule_of(strategy, y, rng)) is None:
        visits = _in_python(evolver, strategy.visits(y, rng), name, labels, stop)
    elif source := evolver.workspace.source(len(schedule.block)):
        visits = _in_kernel(evolver, schedule, source, labels, stop)
    else:
        visits = _in_python(evolver, follow(schedule), name, labels, stop)
    run["pause_at"] = interval(0)
    pending = None
    for pending in visits:
        if run["tournaments"] >= run["pause_at"]:
            yield pending
            run["pause_at"] = run["tournaments"] + interval(run["tournaments"])
            pending = None
    if pending:
        yield pending


def _in_kernel(
    evolver: Evolver, schedule: Schedule, source: RowSource, labels: Labels, stop: StopToken
) -> Iterator[LastVisit]:
    """Have the kernel follow a schedule, from each pause to the next."""
    space = evolver.workspace
    run = evolver.run
    settings = schedule.settings[0]
    room = len(schedule.block)
    tile = n_tiles(int(run["probe_rows"]))
    space.reserve(tile + n_tiles(room) + n_tiles(min(int(settings["subset_size"]), room)))
    run["subset_tile"] = (tile + n_tiles(room)) * space.stride
    run["visit"] = 1
    rule = VisitRule(
        n_subsets=0,
        subset_size=0,
        difficulty_weight=settings["difficulty_weight"],
        n_tournaments=settings["n_tournaments"],
    )
    visits = np.array([(tile * space.stride, 0, True, *rule)], VISIT)
    report = empty_report(room, room)
    more = schedule, source, labels, space.inputs
    while settings["n_left"] and evolver.call(run_schedule, visits, report, stop, *more):
        n_rows = visits[0]["n_rows"]
        size = visits[0]["subset_size"]
        outcome = Outcome(
            report.wrong[:n_rows], report.subset[:size], report.difficulty[:size].copy()
        )
        yield LastVisit(int(run["n_visits"]), schedule.block[:n_rows], outcome)


def _in_python(
    evolver: Evolver, generator: Visits, name: str, labels: Labels, stop: StopToken
) -> Iterator[LastVisit]:
    """Check and run the visits of a generator, and yield the last of each batch."""
    if not hasattr(generator, "send"):
        raise TypeError(f"{name}.visits must be a generator that yields Visit objects.")
    yielded = next(generator, None)
    blocks = None
    if yielded is None:
        raise ValueError(f"{name}.visits yielded no Visit.")
    while True:
        try:
            visits = as_visits(yielded)
            rules = [checked_rule(visit) for visit in visits]
            stay = visits[0].rows is None and isinstance(yielded, Visit)
            if not stay:
                blocks = checked_blocks(visits, len(labels.y))
            elif blocks is None or len(blocks.sizes) > 1:
                raise ValueError("rows may be None only after a Visit that was yielded alone.")
        except (TypeError, ValueError) as error:
            raise ValueError(f"Bad visit from the strategy {name}: {error}") from None
        outcomes = _visit(evolver, blocks, rules, None if stay else labels, stop)
        if outcomes is None:
            return
        yield LastVisit(
            int(evolver.run["n_visits"]), blocks.rows[-blocks.sizes[-1] :], outcomes[-1]
        )
        try:
            yielded = generator.send(outcomes if isinstance(yielded, list) else outcomes[0])
        except StopIteration:
            return


def _visit(
    evolver: Evolver,
    blocks: PackedBlocks,
    rules: list[VisitRule],
    labels: Labels | None,
    stop: StopToken,
) -> list[Outcome] | None:
    """Run some visits; return None if the time ran out. With no ``labels``, the block is loaded."""
    space = evolver.workspace
    run = evolver.run
    first = tile = n_tiles(int(run["probe_rows"]))
    records = []
    spans = []
    row = 0
    reported = 0
    largest = 0
    for size, (n_subsets, subset_size, *rule) in zip(blocks.sizes, rules, strict=True):
        if subset_size < size:
            largest = max(largest, subset_size)
        drawn = min(subset_size, size)
        records.append((tile * space.stride, size, bool(labels), n_subsets, drawn, *rule))
        spans.append((slice(row, row + size), slice(reported, reported + drawn)))
        tile = tile + n_tiles(size)
        row = row + size
        reported = reported + drawn
    space.reserve(tile + n_tiles(largest))
    if labels:
        targets, weights = np.ones((2, row), np.float32)
        if blocks.factors is not None:
            weights[:] = blocks.factors
        weigh_rows(labels, blocks.rows, bool(run["fitness"] == LOG_LOSS), targets, weights)
        space.load(first, blocks.sizes, blocks.rows, targets, weights)

    run["subset_tile"] = tile * space.stride
    report = empty_report(row, reported)
    if not evolver.run_visits(np.array(records, VISIT), report, stop):
        return None
    return [Outcome(report.wrong[b], report.subset[s], report.difficulty[s]) for b, s in spans]
