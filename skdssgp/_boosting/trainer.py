"""Boosting every class, and sharing one budget of instructions among them."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from .._dss.run import Run
from .._history.records import Entry
from .._model.model import Lineage, Scorer
from .._model.program import Program
from .._parallel.pool import Pool
from .._parallel.stopping import Control
from .._preprocessing.problem import Head, TrainingSet
from .._utils.decimals import significant
from .growth import Recipe, boost
from .pruning import prune
from .terms import Terms

Path = list[tuple[Terms, float]]


def _boost(
    head: Head,
    recipe: Recipe,
    start: tuple[Program, ...],
    seed: int,
    data: TrainingSet,
    control: Control,
) -> tuple[list[Terms], Run]:
    return boost(data.problem(head), data.validation_problem(head), recipe, start, seed, control)


def _prune(
    head: Head, sums: list[Terms], budget: int, seed: int, data: TrainingSet, control: Control
) -> Path:
    return prune(data.problem(head), sums, budget, seed, control)


def grow_paths(
    pool: Pool,
    heads: Sequence[Head],
    recipe: Recipe,
    n_runs: int,
    earlier: Sequence[Lineage],
    rng: np.random.Generator,
) -> tuple[list[Path], list[Entry]]:
    starts = {lineage.target: lineage.programs for lineage in earlier}

    def seeded(job: Callable[..., Any], *arguments: Any) -> Any:
        return partial(job, *arguments, int(rng.integers(2**32)))

    rounds = [
        [seeded(_boost, head, recipe, starts.get(head.target, ())) for head in heads]
        for _ in range(n_runs)
    ]
    results = [
        [r for r in own if r] for own in zip(*pool.map(rounds, time_share=0.85), strict=True)
    ]
    jobs, entries = [], []
    for head, own in zip(heads, results, strict=True):
        jobs.append(
            seeded(_prune, head, [terms for sums, _ in own for terms in sums], recipe.budget)
        )
        entries += [Entry(head.target, 0, True, run) for _, run in own]
    return pool.map([jobs])[0], entries


def _descent(paths: Sequence[Path]) -> list[tuple[int, ...]]:
    """A place on each path, from the largest model down; each move costs least for its saving."""
    moves = []
    for k, path in enumerate(paths):
        steps = pairwise(path)
        costs = [(b[1] - a[1]) / (a[0].n_instructions - b[0].n_instructions) for a, b in steps]
        moves += [(cost, k) for cost in np.maximum.accumulate(costs).tolist()]
    places = [(0,) * len(paths)]
    for _, k in sorted(moves):
        places.append(tuple(place + (j == k) for j, place in enumerate(places[-1])))
    return places


def share_budget(
    heads: Sequence[Head], paths: Sequence[Path], budget: int
) -> tuple[list[Scorer], list[list[tuple[float, ...]]]]:
    """The largest scorers that fit, and the weights of each stage from the smallest to those.

    Programs are in the order that stages take them up.
    """
    stages, limit = list[list[Terms]](), float(budget)
    for places in _descent(paths):
        sums = [path[place][0] for path, place in zip(paths, places, strict=True)]
        if (size := sum(terms.n_instructions for terms in sums)) <= limit:
            stages.insert(0, sums)
            limit = 0.87 * size
    scorers, weights = [], []
    for k, head in enumerate(heads):
        order = tuple(dict.fromkeys(program for sums in stages for program in sums[k].programs))
        own = [_in_order(sums[k], order) for sums in stages]
        scorers.append(Scorer(head.final, order, own[-1][1:], bias=own[-1][0]))
        weights.append(own)
    return scorers, [list(stage) for stage in zip(*weights, strict=True)]


def _in_order(terms: Terms, order: tuple[Program, ...]) -> tuple[float, ...]:
    """Five digits are more than the data can tell, and keep the printed model short.

    No weight is zero, which would drop its program and shift the places of the others.
    """
    weights = dict(zip(terms.programs, terms.weights[1:], strict=True))
    own = terms.weights[0], *(weights[program] for program in order[: len(weights)])
    return tuple(significant(weight or 1e-30, 5) for weight in own)
