"""The paper's Figure 4, step 3b: all the subsets and tournaments of some visits to blocks."""

from typing import Any

import numpy as np

from .compiler import entry, inner
from .fitness import evaluate
from .layout import (
    DIFFICULTY,
    ERROR,
    GAIN,
    POWER,
    TOURNAMENTS_PER_SUBSET,
    WMW,
    Array,
    PackedPrimitives,
    Population,
    VisitReport,
)
from .sampling import draw_subset, locate, restart_block
from .tournament import copy, same_code, tournament


@inner
def update_archive(memory: Array, population: Population, run: Any, visit: Any) -> float:
    """Run the last subset's best member on the block and the probe, and offer it to the archive.

    Its outputs stay in the block for the strategy to see. Returns its loss on the probe.
    """
    _, _, code, starts, loss = population
    champion, worst = 0, run.size
    for m in range(run.size):
        if loss[m] < loss[champion] or loss[champion] != loss[champion]:
            champion = m
    if run.fitness == GAIN:
        return loss[champion]
    own, start = code[champion], starts[champion]
    evaluate(memory, visit.tile, visit.n_rows, run, own, start, np.int64(ERROR), np.inf)
    kind = WMW if run.fitness == WMW else ERROR
    probe_loss = evaluate(memory, np.int64(0), run.probe_rows, run, own, start, kind, np.inf)
    for m in range(run.size, len(loss)):
        if loss[m] == probe_loss and same_code(own, start, code[m], starts[m]):
            return probe_loss
        if loss[m] > loss[worst]:
            worst = m
    if probe_loss < loss[worst]:
        loss[worst], starts[worst] = probe_loss, start
        copy(own, code[worst], start, len(own))
    return probe_loss


@entry
def run_visits(
    memory: Array,
    visits: Array,
    population: Population,
    runs: Array,
    primitives: PackedPrimitives,
    rng: Array,
    report: VisitReport,
    quota: int,
) -> None:
    """Carry on from where ``runs[0]`` stands, until the visits end or ``quota`` rows are run.

    Stopping at the quota lets Python see Ctrl-C and the clock, and changes no result.
    """
    run = runs[0]
    pause_at = run.row_evaluations + quota
    while run.visit < len(visits) and run.row_evaluations < pause_at:
        visit = visits[run.visit]
        whole = visit.subset_size == visit.n_rows
        tile = visit.tile if whole else run.subset_tile
        subset = report.subset[run.reported :]
        if run.round == 0:
            if run.subset == 0 and (visit.fresh or whole) and run.fitness != GAIN:
                restart_block(memory, run.stride, visit)
            if not whole:
                draw_subset(memory, run, visit, rng, subset)
            if run.subset == 0 or not whole:
                run.tried = 0
                for m in range(run.size):
                    population.loss[m] = np.nan

        size = visit.subset_size
        tournament(memory, tile, size, visit.error_limit, population, run, primitives, rng)
        run.round += 1
        if run.round < TOURNAMENTS_PER_SUBSET:
            continue

        run.round = 0
        run.subset += 1
        finished = run.subset == visit.n_subsets
        if (finished or not whole) and run.fitness != GAIN:
            for i in range(size):
                missed = memory[np.uint64(locate(tile, run.stride, i) + DIFFICULTY)]
                if whole:
                    subset[i] = i
                    missed -= 1
                else:
                    # Flat DSS remembers all misses; the hierarchy, those since the last selection.
                    row = np.uint64(locate(visit.tile, run.stride, subset[i]) + DIFFICULTY)
                    memory[row] = missed + (memory[row] if visit.sampling == POWER else 1)
                report.difficulty[np.uint64(run.reported + i)] = missed / run.tried
        if finished:
            report.probe_loss[run.visit] = update_archive(memory, population, run, visit)
            run.visit += 1
            run.reported += size
            run.subset = 0
