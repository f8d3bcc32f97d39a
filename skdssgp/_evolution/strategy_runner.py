"""Running a subset strategy's visits on an evolver."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._kernels.layout import LOG_LOSS, VISIT, Array, Labels, RowSource, Schedule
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
            row_evaluations,
            loss,
            block=rows,
            block_error=outcome.error,
            rows=rows[outcome.subset],
            difficulty=outcome.difficulty,
        )


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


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
    run = evolver.run
    y = _read_only(problem.y)
    weights = _read_only(np.empty(0, np.float32) if problem.weights is None else problem.weights)
    labels = Labels(y, weights, np.array(problem.counts, float), problem.totals)
    name = type(strategy).__name__
    strategy = adapted(
        strategy, has_log_loss=run["fitness"] == LOG_LOSS, as_published=run["as_published"]
    )
    schedule = schedule_of(strategy, y, rng)
    source = evolver.workspace.source(len(schedule.block)) if schedule else None
    if schedule and source:
        visits = _in_kernel(evolver, schedule, source, labels=labels, stop=stop)
    else:
        generator = follow(schedule) if schedule else strategy.visits(y, rng)
        visits = _in_python(evolver, generator, name=name, labels=labels, stop=stop)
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
    workspace = evolver.workspace
    run = evolver.run
    settings = schedule.settings[0]
    max_rows = len(schedule.block)
    # The tiles hold the probe, then a block, and then a subset.
    block_tile = n_tiles(int(run["probe_rows"]))
    subset_tile = block_tile + n_tiles(max_rows)
    workspace.reserve(subset_tile + n_tiles(min(int(settings["subset_size"]), max_rows)))
    run["subset_tile"] = subset_tile * workspace.stride
    # The kernel fills in the one visit anew for each block. It starts as if that were finished.
    run["visit"] = 1
    rule = VisitRule(
        n_subsets=0,
        subset_size=0,
        difficulty_weight=settings["difficulty_weight"],
        n_tournaments=settings["n_tournaments"],
    )
    visits = np.array([rule.record(block_tile * workspace.stride, n_rows=0, is_fresh=True)], VISIT)
    report = empty_report(max_rows, max_rows)
    more = schedule, source, labels, workspace.inputs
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
            keeps_block = visits[0].rows is None and isinstance(yielded, Visit)
            if not keeps_block:
                blocks = checked_blocks(visits, len(labels.y))
            elif blocks is None or len(blocks.sizes) > 1:
                raise ValueError("rows may be None only after a Visit that was yielded alone.")
        except (TypeError, ValueError) as error:
            raise ValueError(f"Bad visit from the strategy {name}: {error}") from None
        outcomes = _visit(evolver, blocks, rules, labels=None if keeps_block else labels, stop=stop)
        if outcomes is None:
            return
        last_rows = blocks.rows[-blocks.sizes[-1] :]
        yield LastVisit(int(evolver.run["n_visits"]), last_rows, outcomes[-1])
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
    """Run some visits, and return their outcomes, or None if the time ran out.

    With no ``labels``, the block is the one that was loaded for the last visit.
    """
    workspace = evolver.workspace
    run = evolver.run
    # The tiles hold the probe, then each block, and then a subset.
    first_tile = n_tiles(int(run["probe_rows"]))
    tile = first_tile
    records = []
    spans = []
    n_rows = 0
    n_drawn = 0
    largest_subset = 0
    for size, rule in zip(blocks.sizes, rules, strict=True):
        if rule.subset_size < size:
            largest_subset = max(largest_subset, rule.subset_size)
        else:
            rule = rule._replace(subset_size=size)
        records.append(rule.record(tile * workspace.stride, size, is_fresh=bool(labels)))
        spans.append((slice(n_rows, n_rows + size), slice(n_drawn, n_drawn + rule.subset_size)))
        tile += n_tiles(size)
        n_rows += size
        n_drawn += rule.subset_size
    workspace.reserve(tile + n_tiles(largest_subset))
    if labels:
        targets, weights = np.ones((2, n_rows), np.float32)
        if blocks.factors is not None:
            weights[:] = blocks.factors
        weigh_rows(labels, blocks.rows, bool(run["fitness"] == LOG_LOSS), targets, weights)
        workspace.load(first_tile, blocks.sizes, blocks.rows, targets=targets, weights=weights)

    run["subset_tile"] = tile * workspace.stride
    report = empty_report(n_rows, n_drawn)
    if not evolver.run_visits(np.array(records, VISIT), report, stop):
        return None
    return [
        Outcome(report.wrong[block], report.subset[subset], report.difficulty[subset])
        for block, subset in spans
    ]
