"""The paper's Figure 4, step 3b: all the subsets and tournaments of some visits to blocks."""

from typing import Any

import numpy as np

from .compiler import entry, in_kernels, inner
from .fitness import evaluate
from .lanes import WIDTH, minimum
from .layout import (
    DIFFICULTY,
    ERROR,
    GAIN,
    LOG_LOSS,
    MIX,
    OUTPUT,
    POWER,
    TARGET,
    WMW,
    Array,
    FlatCells,
    Inputs,
    Labels,
    PackedPrimitives,
    Population,
    RowSource,
    Schedule,
    VisitReport,
)
from .loading import load_rows, weigh_rows
from .residuals import on_residuals, read_errors, weigh_residuals
from .sampling import draw_subset, is_whole, locate, restart_block, subset_tile, total_difficulty
from .schedule import next_block, record_visit
from .tournament import best_member, copy, forget_losses, same_code, tournament


@inner
def update_archive(memory: Array, population: Population, run: Any, visit: Any) -> None:
    """Run the last subset's best member on the block and the probe, and offer it to the archive.

    Its outputs stay in the block for the strategy to see. Under the log loss there is no probe, the
    outputs stay the sum's, and the archive has the latest champions. The paper has no archive.
    """
    _, _, code, starts, loss, _ = population
    champion = best_member(population, run)
    place = run.size
    genes = code[champion]
    start = starts[champion]
    if not on_residuals(run, visit):
        evaluate(memory, visit.tile, visit.n_rows, run, genes, start, ERROR, np.inf)
    if run.fitness == LOG_LOSS:
        place += run.n_visits % (len(loss) - run.size)
    else:
        kind = WMW if run.fitness == WMW else ERROR
        probe_loss = evaluate(memory, 0, run.probe_rows, run, genes, start, kind, np.inf)
        run.probe_loss = minimum(probe_loss, run.probe_loss)
        if run.as_published:
            return
        for m in range(run.size, len(loss)):
            if loss[m] == probe_loss and same_code(genes, start, code[m], starts[m]):
                return
            if loss[m] > loss[place]:
                place = m
        if not probe_loss < loss[place]:
            return
        loss[place] = probe_loss
    starts[place] = start
    copy(genes, code[place], start, len(genes))


@inner
def start_subset(
    memory: Array, population: Population, run: Any, visit: Any, rng: Array, subset: Array
) -> None:
    """Prepare the rows of the next tournaments, and forget every member's loss if they are new."""
    whole = is_whole(visit)
    if run.subset == 0 and (visit.fresh or whole) and run.fitness != GAIN:
        restart_block(memory, run.stride, visit)
    if run.subset == 0 and on_residuals(run, visit):
        read_errors(memory, visit.tile, visit.n_rows, run.stride, population.probabilities)
    if whole and run.subset:
        return
    if not whole:
        draw_subset(memory, run, visit, rng, subset)
    if on_residuals(run, visit):
        base = 1.0
        slope = 0.0
        if not whole and visit.sampling == MIX:
            base = 1 - visit.share
            slope = visit.share * visit.n_rows / total_difficulty(memory, run, visit)
        weigh_residuals(memory, subset_tile(run, visit), visit.subset_size, run.stride, base, slope)
    forget_losses(population, run)


@inner
def end_subset(memory: Array, run: Any, visit: Any, subset: Array, difficulty: Array) -> None:
    """Report the difficulty of the subset's rows, and give the block's rows their misses."""
    whole = is_whole(visit)
    tile = subset_tile(run, visit)
    for i in range(visit.subset_size):
        missed = memory[np.uint64(locate(tile, run.stride, i) + DIFFICULTY)]
        if whole:
            subset[i] = i
        if on_residuals(run, visit):
            difficulty[i] = minimum(1.0, missed)
        elif whole:
            difficulty[i] = (missed - 1) / run.tried
        else:
            # Flat DSS remembers all misses; the hierarchy, those since the last selection.
            row = np.uint64(locate(visit.tile, run.stride, subset[i]) + DIFFICULTY)
            memory[row] = missed + (memory[row] if visit.sampling == POWER else 1)
            difficulty[i] = missed / run.tried


@inner
def report_misses(memory: Array, stride: int, visit: Any, wrong: Array) -> None:
    """Say for each row of the block whether its stored output has the wrong sign, or none."""
    for first in range(0, visit.n_rows, WIDTH):
        tile = memory[locate(visit.tile, stride, first) :]
        for i in range(minimum(WIDTH, visit.n_rows - first)):
            output = tile[np.uint64(OUTPUT + i)]
            is_positive = tile[np.uint64(TARGET + i)] > 0
            wrong[np.uint64(first + i)] = (output != output) | ((output > 0) != is_positive)


@inner
def end_visit(run: Any, visit: Any) -> None:
    """Move the run on to the next visit, and to that visit's places in the report."""
    run.visit += 1
    run.n_visits += 1
    run.subset = 0
    run.reported += visit.subset_size
    run.judged += visit.n_rows


@entry
def run_visits(
    memory: Array,
    visits: Array,
    population: Population,
    runs: Array,
    primitives: PackedPrimitives,
    rng: Array,
    report: VisitReport,
    limit: int,
) -> None:
    """Carry on from where ``runs[0]`` stands, until the visits end or ``limit`` rows have been run.

    Stopping at the limit lets Python see Ctrl-C and the clock, and changes no result.
    """
    run = runs[0]
    while run.visit < len(visits) and run.row_evaluations < limit:
        visit = visits[run.visit]
        size = visit.subset_size
        subset = report.subset[run.reported :]
        if run.round == 0:
            start_subset(memory, population, run, visit, rng, subset)
        tile = subset_tile(run, visit)
        tournament(memory, tile, size, visit.error_limit, population, run, primitives, rng)
        run.round += 1
        if run.round < visit.n_tournaments:
            continue

        run.round = 0
        run.subset += 1
        finished = run.subset == visit.n_subsets
        if (finished or not is_whole(visit)) and run.fitness != GAIN:
            end_subset(memory, run, visit, subset, report.difficulty[run.reported :])
        if not finished:
            continue
        if run.fitness != GAIN:
            update_archive(memory, population, run, visit)
            report_misses(memory, run.stride, visit, report.wrong[run.judged :])
        end_visit(run, visit)


_run_visits = in_kernels(run_visits)
_weigh_rows = in_kernels(weigh_rows)
_next_block = in_kernels(next_block)
_record_visit = in_kernels(record_visit)


@inner
def load_block(
    memory: Array,
    run: Any,
    visits: Array,
    rows: Array,
    source: RowSource,
    labels: Labels,
    inputs: Inputs,
) -> None:
    """Read the rows of the one visit from the table."""
    flat = source.cells
    offsets = flat.row_offsets[: len(rows)]
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        offsets[i] = source.step * (source.places[row] if len(source.places) else rows[i])
        source.weights[i] = 1
    _weigh_rows(labels, rows, run.fitness == LOG_LOSS, source.targets, source.weights)
    cells = FlatCells(
        flat.float32, flat.float64, offsets, flat.column_offsets, flat.folds, flat.strides
    )
    load_rows(
        memory,
        visits[0].tile,
        run.stride,
        0,
        len(rows),
        cells,
        inputs,
        rows,
        source.targets,
        source.weights,
    )


@entry
def run_schedule(
    memory: Array,
    visits: Array,
    population: Population,
    runs: Array,
    primitives: PackedPrimitives,
    rng: Array,
    report: VisitReport,
    limit: int,
    schedule: Schedule,
    source: RowSource,
    labels: Labels,
    inputs: Inputs,
) -> None:
    """Do as `run_visits`, with the schedule choosing each block for the one record of ``visits``.

    This also returns after a visit that ends the schedule, or reaches ``pause_at`` tournaments.
    """
    run = runs[0]
    visit = visits[0]
    settings = schedule.settings[0]
    while True:
        if run.visit:
            # With one partition of each class, every block has the same rows.
            is_loaded = visit.n_rows > 0 and len(schedule.partitions) == len(schedule.classes)
            visit.n_rows, visit.n_subsets = _next_block(schedule)
            visit.subset_size = minimum(settings.subset_size, visit.n_rows)
            if not is_loaded:
                rows = schedule.block[: visit.n_rows]
                load_block(memory, run, visits, rows, source, labels, inputs)
            run.visit = run.reported = run.judged = 0
        _run_visits(memory, visits, population, runs, primitives, rng, report, limit)
        if not run.visit:
            return
        wrong = report.wrong[: visit.n_rows]
        size = visit.subset_size
        _record_visit(schedule, VisitReport(wrong, report.subset[:size], report.difficulty[:size]))
        if not settings.n_left or run.tournaments >= run.pause_at:
            return
