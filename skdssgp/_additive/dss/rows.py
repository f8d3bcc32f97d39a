"""A sample of rows that is loaded once, for many programs to be run on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._evolution.workspace import Workspace, stack_genes
from ..._glm.losses.base import Loss
from ..._glm.rows import Rows
from ..._model.program import Program
from ..._training.preprocessing.problem import Problem
from ..._utils.floats import TINY, bounded
from ..._utils.memory import rows_in_budget
from ..._utils.typing import Floats32
from .sums import Sum, genes_of

# The most that a typical row may weigh. A few heavy rows are no proof that a region has none.
_MAX_WEIGHT = 1e4
# A table with less to gain than this could afford no term at all.
_LEAST_LOSS = 10.0


def likelihood_rows(
    problem: Problem,
    loss: Loss,
    size: int,
    rng: np.random.Generator,
    least_loss: float = _LEAST_LOSS,
) -> Rows:
    """Return a sample of about ``size`` rows, whose weighted loss is a log-likelihood.

    Where a constant's loss would be under ``least_loss``, the weights are raised to give it that.
    """
    size = min(size, rows_in_budget(len(problem.features) + loss.n_outputs, 1 / 2))
    indices, _, shares = problem.sample(size, rng)
    indices, shares = indices[shares > 0], shares[shares > 0]
    rows = problem.rows(loss, indices, shares * len(shares))
    # These rows are all the evidence that a run has, however many they stand for.
    rows = replace(rows, counts=np.sign(rows.weights))
    least = float(shares @ shares) * len(shares) / _MAX_WEIGHT
    constant = rows.shifted(rows.baseline)
    dispersion = min(
        rows.dispersion(constant), rows.total(rows.losses(constant)) / (least_loss + TINY)
    )
    dispersion = max(dispersion, least)
    return replace(rows, weights=rows.weights / np.float32(dispersion))


class LoadedRows:
    """Some ``rows`` in a copy of a ``workspace``."""

    def __init__(self, workspace: Workspace, rows: Rows) -> None:
        self.workspace, self.rows = workspace.empty_copy(), rows
        self.workspace.load(0, [len(rows)], rows.indices, rows.y[0], rows.weights)

    def outputs(self, terms: Sequence[Program]) -> Floats32:
        """Return the outputs of some terms, by term and row."""
        return self.workspace.outputs(*stack_genes([*map(genes_of, terms)]), len(self.rows))

    def scores(self, weighted: Sum) -> Floats32:
        """Return a sum's scores, by output and row."""
        slopes = weighted.weights[:, 1:].astype(np.float32)
        return bounded(
            self.rows.shifted(weighted.weights[:, 0]) + slopes @ self.outputs(weighted.terms)
        )
