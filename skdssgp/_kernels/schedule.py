"""Level 1 of the hierarchy: choosing the next block, by the paper's sections 4.2 and 4.4."""

import math
from typing import Any

from .compiler import entry, inner
from .intrinsics import one_if
from .lanes import maximum, minimum
from .layout import Array, Schedule, VisitReport
from .rng import below, uniform

# The weight of a new value in the running means of the paper's equations 3 and 6.
ALPHA = 0.1
BETA = 0.1


@inner
def choose_partition(partitions: Array, difficulty_weight: float, rng: Array) -> int:
    """Draw a partition by equation 1, by difficulty or by age at random, and age the others."""
    by_difficulty = uniform(rng) < difficulty_weight
    level = 0.0
    chosen = 0
    for k in range(len(partitions)):
        level += partitions[k].difficulty if by_difficulty else partitions[k].age
    level *= uniform(rng)
    for k in range(len(partitions)):
        chosen = k if level >= 0 else chosen
        level -= partitions[k].difficulty if by_difficulty else partitions[k].age
        partitions[k].age += 1
    partitions[chosen].age = 1
    return chosen


@entry
def next_block(schedule: Schedule) -> tuple[Any, int]:
    """Fill the block with a partition of each class, and return its rows and its subsets.

    A partition is repeated if it fills less than half of its place.
    """
    settings = schedule.settings[0]
    n_rows = 0
    error = 0.0
    place = below(schedule.rng, schedule.classes[0].count)
    for c in range(2):
        of_class = schedule.classes[c]
        if settings.balanced:
            partitions = schedule.partitions[of_class.first : of_class.first + of_class.count]
            place = choose_partition(partitions, settings.difficulty_weight, schedule.rng)
        of_class.chosen = of_class.first + place
        partition = schedule.partitions[of_class.chosen]
        length = partition.end - partition.start
        of_class.n_rows = of_class.size if length < of_class.size // 2 else length
        at = partition.start
        for i in range(n_rows, n_rows + of_class.n_rows):
            schedule.block[i] = schedule.rows[at]
            at = at + 1 if at + 1 < partition.end else partition.start
        n_rows += of_class.n_rows
        error += partition.error / 2  # equation 5
    error = maximum(settings.least_error, error)
    return n_rows, maximum(math.ceil(settings.max_subsets * error - 1e-9), 1)


@inner
def miss_rate(wrong: Array) -> float:
    count = 0
    for i in range(len(wrong)):
        count += one_if(wrong[i])
    return count / len(wrong)


@entry
def record_visit(schedule: Schedule, report: VisitReport) -> None:
    """Update the block's partitions after a visit, and count the visits that are left."""
    settings = schedule.settings[0]
    first = 0
    n_settled = settings.patience + 1
    settings.n_left -= 1
    for c in range(2):
        of_class = schedule.classes[c]
        partition = schedule.partitions[of_class.chosen]
        end = first + of_class.n_rows
        if not settings.balanced:
            partition.error = miss_rate(report.wrong)
            continue
        running = partition.difficulty  # equation 2
        for i in range(len(report.subset)):
            if first <= report.subset[i] < end:
                running = ALPHA * report.difficulty[i] + (1 - ALPHA) * running  # equation 3
        partition.difficulty = maximum(1e-9, running)  # equation 4, kept from reaching zero

        error = miss_rate(report.wrong[first:end])
        change = abs(error - partition.error)  # equation 7
        average = BETA * change + (1 - BETA) * of_class.average_change  # equation 6
        # A first visit compares with an error that was never measured, so it shows no convergence.
        is_flat = partition.visited and abs(average - of_class.average_change) < settings.tolerance
        of_class.n_settled = of_class.n_settled + 1 if is_flat else 0
        of_class.average_change = average
        partition.error = error
        partition.visited = 1
        first = end
        n_settled = minimum(n_settled, of_class.n_settled)
    if settings.balanced and n_settled > settings.patience:  # equation 8
        settings.n_left = 0
