"""The inverse Hessian of a linear model's weights, and stepwise selection under it."""

import math
from typing import NamedTuple, Self

import numpy as np

from .._kernels.design import Matrix
from .._kernels.hessian import (
    BLOCK_ROOM,
    BLOCK_ROWS,
    PANEL,
    Block,
    Sums,
    append_terms,
    exclude_copies,
)
from .._kernels.lanes import WIDTH
from .._kernels.newton import MAX_DRIFT
from .._kernels.stepwise import Sweeps, apply_sweeps, select_terms
from .._utils.memory import aligned_zeros, rows_in_budget
from .._utils.typing import Floats, Floats32, Indices
from .sampling import sample_proportionally

# Each output's Hessian is summed over this many times its share of the rows, and at least so many.
_ROWS_PER_SHARE, _MIN_ROWS = 2, 512


def term_capacity(n_outputs: int) -> int:
    """Return the most terms, with any candidates, whose Hessians fit in the memory budget."""
    return math.isqrt(rows_in_budget(n_outputs, 3 / 4))


class Rule(NamedTuple):
    """What `select_terms` asks of the terms."""

    lengths: Floats
    costs: Floats
    signs: Floats
    n_added: int
    min_gain: float
    budget: int


class Choice(NamedTuple):
    """The ``places`` of the chosen terms, and what the quadratic model predicts for them."""

    places: Indices
    weights: Floats
    rise: float
    hessian: "InverseHessian"


class InverseHessian(NamedTuple):
    """For each output, minus the inverse of ``design @ diag(row_hessians) @ design.T + ridges``.

    Those are as of some earlier step, so that new terms cost only their own rows of the matrix. The
    matrices start those of ``swept``, which have room for candidates. With many classes, each is
    summed over a sample of the rows, since most say next to nothing about it. ``diagonal`` is that
    of the Hessians' sum, without the ridges.
    """

    swept: Floats
    diagonal: Floats
    ridges: Floats
    row_hessians: Floats32
    sampled_hessians: Floats32
    block: Block

    @classmethod
    def of(
        cls,
        design: Matrix,
        ridges: Floats,
        derivatives: tuple[Floats32, Floats32],
        floors: Floats32 | None,
        max_rows: int,
        rng: np.random.Generator,
    ) -> Self:
        """Return the inverse for the rows' weighted derivatives, with a floor on the Hessians."""
        gradients, hessians = derivatives
        floored = hessians if floors is None else np.maximum(hessians, floors)
        swept = np.empty((len(hessians), len(ridges), len(ridges)))
        sampled = _sampled(gradients, floored, max_rows, rng)
        result = cls(swept, ridges, ridges, hessians, sampled, _block(hessians.shape[1]))
        is_definite, unswept = result._append(design, ridges, 0)
        diagonal = unswept.diagonal().copy()
        if not is_definite:
            # Rounding has outweighed the usual damping. It cannot outweigh this.
            result._append(design, ridges + diagonal * len(ridges) * 1e-5, 0)
        return result._replace(diagonal=diagonal)

    def suits(self, ridges: Floats) -> bool:
        """Return whether other ridges would change the variance of no weight by much."""
        if ridges.tobytes() == self.ridges.tobytes():
            return True
        variances = self.swept.diagonal(axis1=1, axis2=2)[:, : len(ridges)]
        return not (np.abs(variances * (ridges - self.ridges)) > MAX_DRIFT).any()

    def choose(
        self, design: Matrix, ridges: Floats, weights: Floats, gradients: Floats, rule: Rule
    ) -> Choice:
        """Return the choice among the model's terms and the candidates that end the design.

        ``gradients`` are the objective's. This changes ``weights`` and the rule's costs.
        """
        (n_outputs, n_terms), n_old = weights.shape, len(self.ridges)
        full, diagonal = self._with_room(n_terms), np.empty(n_terms)
        diagonal[:n_old] = self.diagonal
        if n_terms > n_old:
            exclude_copies(full._append(design, ridges, n_old)[1], diagonal, rule.costs)
        most = n_terms + min(rule.n_added, n_terms - n_old)
        rows, diagonals = np.empty((most, n_outputs, n_terms)), np.empty_like(weights)
        sweeps = Sweeps(full.swept, diagonals, np.empty(n_terms), rows, *np.empty((2, most)))
        active, gains, places = np.empty(n_terms, bool), np.empty(n_terms), np.empty(n_terms, int)
        n_kept, n_sweeps, rise = select_terms(
            sweeps, weights, gradients, n_old, *rule, active, gains, places
        )
        # The next round will have about as many candidates.
        places, size = places[:n_kept], n_kept + (n_terms - n_old) * 5 // 4
        swept = np.empty((n_outputs, size, size))
        apply_sweeps(sweeps, places, np.empty((2, n_sweeps, n_kept)), swept)
        ridges = np.concatenate([self.ridges, ridges[n_old:]])[places]
        hessian = InverseHessian(swept, diagonal[places], ridges, *self[3:])
        return Choice(places, weights.take(places, axis=1), rise, hessian)

    def _with_room(self, n_terms: int) -> Self:
        if n_terms <= self.swept.shape[1]:
            return self
        swept, old = np.empty((len(self.swept), n_terms, n_terms)), slice(len(self.ridges))
        swept[:, old, old] = self.swept[:, old, old]
        return self._replace(swept=swept)

    def _append(self, design: Matrix, ridges: Floats, n_old: int) -> tuple[bool, Floats]:
        """Run `append_terms`, and return its result and the new terms' summed Hessian."""
        n_terms, hessians = len(ridges), self.sampled_hessians
        unswept = np.zeros((n_terms, n_terms - n_old))
        block = self.block
        if len(block.dense) < n_terms:
            block = block._replace(dense=np.empty((n_terms, BLOCK_ROOM), np.float32))
        sums = Sums(np.empty((n_terms, PANEL), np.float32), *np.empty((2, n_terms), np.int64))
        is_definite = append_terms(
            design, hessians, ridges, n_old, self.swept, unswept, block, sums
        )
        return is_definite, unswept


def _block(n_rows: int) -> Block:
    """Return room for a block of a design's rows."""
    rows, found = np.empty((2, BLOCK_ROOM), np.uint32)
    hessians, factors = np.empty((2, BLOCK_ROOM), np.float32)
    return Block(
        rows=rows,
        hessians=hessians,
        places=np.empty(n_rows, np.uint32),
        dense=np.empty((2 * PANEL, BLOCK_ROOM), np.float32),
        weighted=np.empty((PANEL, BLOCK_ROOM), np.float32),
        panel=aligned_zeros(BLOCK_ROWS * PANEL, np.float32).reshape(BLOCK_ROWS, PANEL),
        found=found,
        factors=factors,
    )


def _sampled(
    gradients: Floats32, hessians: Floats32, max_rows: int, rng: np.random.Generator
) -> Floats32:
    """Return each output's Hessians on some rows, over their chances of being drawn; else zero."""
    n_outputs, n_rows = hessians.shape
    size = min(max(_ROWS_PER_SHARE * n_rows // n_outputs, _MIN_ROWS), max_rows)
    if size + WIDTH >= n_rows:
        return hessians
    sampled = np.zeros_like(hessians)
    for own, gradient, hessian in zip(sampled, gradients, hessians, strict=True):
        drawn, chances = sample_proportionally(hessian + np.abs(gradient), size, rng)
        own[drawn] = hessian[drawn] / chances
    return sampled
