"""From the mean of some sums to one within the budget, and on to ever smaller ones."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from .._parallel.stopping import Control
from .._preprocessing.problem import Problem
from .stepwise import Regression
from .terms import Terms, WorkingSet

_SIZE = 2**15
# The mean's probabilities have no noise, so fitting them needs next to no penalty.
_RIDGE, _PRICE = 0.0005, 0.01
_STEP = 0.8


def prune(
    problem: Problem, sums: Sequence[Terms], budget: int, seed: int, control: Control
) -> list[tuple[Terms, float]]:
    """Nested sums from the largest to the bias alone, each with its loss.

    They are fitted to the mean's probabilities. Fitting the labels would undo the averaging.
    """
    mean = Terms.mean(sums)
    n_rows = min(_SIZE // 8 if control.expired else _SIZE, 2**23 // (len(mean.programs) + 1))
    rows = WorkingSet.hardest(problem, mean, n_rows, np.random.default_rng(seed))
    rows.targets = expit(np.nan_to_num(rows.scores(mean)))
    regression, size = Regression(rows, mean, _RIDGE), mean.n_instructions
    path: list[tuple[Terms, float]] = []
    while True:
        step = _STEP / 2 if control.expired else _STEP
        size = int(size * step) if path else max(int(size * step**2), budget)
        regression.select([], 0, 0.0 if path else _PRICE, size)
        terms = regression.terms
        if (size := terms.n_instructions) <= budget:
            path.append((terms, regression.loss))
            if not size:
                return path
