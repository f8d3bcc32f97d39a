"""From the sums of the runs to one within the budget, and to ever smaller ones."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from .._control import Control
from .._problem import Problem
from . import growth
from .stepwise import Regression
from .terms import Terms, WorkingSet

FINAL_SIZE = 2**16
COPY_RIDGE = 0.05
COPY_PRICE = 0.01
SHRINKAGE = 0.8


def prune(
    problem: Problem, sums: Sequence[Terms], budget: int, seed: int, control: Control
) -> list[tuple[Terms, float]]:
    """Nested sums from the largest to the bias alone, each with its loss.

    One sum is refitted on all rows, its validation rows included. Several are averaged, which is
    their protection from noise, so the result is fitted to their mean and not to the labels.
    """
    mean = Terms.mean(sums)
    size = min(FINAL_SIZE, 2**23 // (len(mean.programs) + 1))
    rows = WorkingSet.hardest(problem, mean, size, np.random.default_rng(seed))
    ridge, price = growth.RIDGE, growth.PRICE
    if len(sums) > 1:
        rows.targets = expit(np.nan_to_num(rows.scores(mean)))
        ridge, price = COPY_RIDGE, COPY_PRICE
    regression, path = Regression(rows, mean, ridge), []
    size = mean.n_instructions
    while True:
        regression.select([], 0, 0.0 if path else price, size)
        terms = regression.terms
        if terms.n_instructions <= budget:
            regression.converge(2 if control.expired else 8)
            path.append((regression.terms, regression.loss))
            if not terms.programs:
                return path
        smaller = int(terms.n_instructions * (SHRINKAGE / 2 if control.expired else SHRINKAGE))
        size = smaller if path else max(smaller, budget)
