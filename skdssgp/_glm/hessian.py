"""The inverse Hessian of a linear model's weights, and stepwise selection under it."""

import math
import operator
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from .._kernels.design import Matrix
from .._kernels.gram import BLOCK_ROWS, N_TOGETHER, PANEL, Block, sum_products
from .._kernels.hessian import append_terms, exclude_copies
from .._kernels.lanes import HALF, WIDTH
from .._kernels.newton import MAX_DRIFT
from .._kernels.stepwise import Sweeps, apply_sweeps, select_terms
from .._utils.memory import aligned_empty, rows_in_budget
from .._utils.threads import map_in_parallel
from .._utils.typing import Floats, Floats32, Indices
from .sampling import sample_proportionally

# Each output's Hessian is summed over this many times its share of the rows.
_ROWS_PER_SHARE = 2
# The fewest rows in such a sample.
_MIN_ROWS = 512
# The rows whose products one thread sums. A first working set is one part.
_PART_ROWS = 17 * 1024


def term_capacity(n_outputs: int) -> int:
    """Return the most terms, with any candidates, whose Hessians fit in the memory budget."""
    return math.isqrt(rows_in_budget(n_outputs, 3 / 4))


class Rule(NamedTuple):
    """The conditions under which `select_terms` adds and keeps terms. See there for each."""

    lengths: Floats
    costs: Floats
    signs: Floats
    n_added: int
    min_gain: float
    budget: int


class Choice(NamedTuple):
    """The chosen terms' ``places``, and their quadratic model's weights and rise in objective."""

    places: Indices
    weights: Floats
    rise: float
    hessian: "InverseHessian"


class InverseHessian(NamedTuple):
    """For each output, minus the inverse of ``design @ diag(row_hessians) @ design.T + ridges``.

    The rows' Hessians are those of an earlier step, so that a new term costs only its own row of
    the matrix. Each inverse is the top left corner of a matrix of ``swept``, whose rest is room for
    candidates. With many classes, each Hessian is summed over a sample of the rows, since most rows
    say next to nothing about a given class. ``diagonal`` is the diagonal of the sum of all outputs'
    Hessians, without the ridges.
    """

    swept: Floats
    diagonal: Floats
    ridges: Floats
    row_hessians: Floats32
    sampled_hessians: Floats32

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
        result = cls(
            swept=swept,
            diagonal=np.empty(0),
            ridges=ridges,
            row_hessians=hessians,
            sampled_hessians=sampled,
        )
        is_definite, unswept = result._append(design, ridges, n_old=0)
        diagonal = unswept.diagonal().copy()
        if not is_definite:
            # Rounding has outweighed the usual damping. It cannot outweigh this.
            result._append(design, ridges + diagonal * len(ridges) * 1e-5, n_old=0)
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
        n_outputs, n_terms = weights.shape
        n_old = len(self.ridges)
        n_new = n_terms - n_old
        full = self._with_room(n_terms)
        diagonal = np.empty(n_terms)
        diagonal[:n_old] = self.diagonal
        if n_new:
            _, unswept = full._append(design, ridges, n_old)
            exclude_copies(unswept, diagonal, rule.costs)

        max_sweeps = n_terms + min(rule.n_added, n_new)
        sweeps = Sweeps(
            matrices=full.swept,
            diagonals=np.empty_like(weights),
            untouched=np.empty(n_terms),
            rows=np.empty((max_sweeps, n_outputs, n_terms)),
            signs=np.empty(max_sweeps),
            factors=np.empty(max_sweeps),
        )
        active = np.empty(n_terms, bool)
        gains = np.empty(n_terms)
        places = np.empty(n_terms, int)
        n_kept, n_sweeps, rise = select_terms(
            sweeps, weights, gradients, n_old, *rule, active, gains, places
        )
        places = places[:n_kept]

        # The next round will have about as many candidates.
        size = n_kept + n_new * 5 // 4
        swept = np.empty((n_outputs, size, size))
        apply_sweeps(sweeps, places, np.empty((2, n_sweeps, n_kept)), swept)
        ridges = np.concatenate([self.ridges, ridges[n_old:]])[places]
        hessian = self._replace(swept=swept, diagonal=diagonal[places], ridges=ridges)
        return Choice(places, weights.take(places, axis=1), rise, hessian)

    def _with_room(self, n_terms: int) -> Self:
        if n_terms <= self.swept.shape[1]:
            return self
        swept = np.empty((len(self.swept), n_terms, n_terms))
        old = slice(len(self.ridges))
        swept[:, old, old] = self.swept[:, old, old]
        return self._replace(swept=swept)

    def _append(self, design: Matrix, ridges: Floats, n_old: int) -> tuple[bool, Floats]:
        """Run `append_terms`, and return its result and the new terms' summed Hessian."""
        products = _products(design, self.sampled_hessians, n_old, len(ridges))
        unswept = np.zeros((len(ridges), len(ridges) - n_old))
        is_definite = append_terms(products, design.table, ridges, n_old, self.swept, unswept)
        return is_definite, unswept


def _products(design: Matrix, hessians: Floats32, n_old: int, n_terms: int) -> Floats32:
    """Return `sum_products` on all the rows, summed in parts that no number of threads changes."""
    n_outputs, n_rows = hessians.shape
    width = math.ceil((n_terms - n_old) / HALF) * HALF

    def of_part(start: int) -> Floats32:
        products = np.zeros((n_outputs, n_terms, width), np.float32)
        stop = min(start + _PART_ROWS, n_rows)
        sum_products(design, hessians, start, stop, n_old, _block(stop, n_terms), products)
        return products

    return reduce(operator.iadd, map_in_parallel(of_part, range(0, n_rows, _PART_ROWS)))


def _block(n_rows: int, n_terms: int) -> Block:
    """Return room for a block of a design's rows."""
    # A sparse term may list its last row several times.
    n_places = BLOCK_ROWS + HALF
    return Block(
        rows=np.empty(n_places, np.uint32),
        hessians=np.zeros(n_places, np.float32),
        places=np.empty(n_rows, np.uint32),
        panel=aligned_empty(n_places * PANEL, np.float32).reshape(n_places, PANEL),
        levels=np.empty(PANEL, np.float32),
        found=np.empty(n_places, np.uint32),
        factors=np.empty(n_places, np.float32),
        cursors=np.empty(n_terms, np.int64),
        dense=np.empty(n_terms + N_TOGETHER, np.int64),
    )


def _sampled(
    gradients: Floats32, hessians: Floats32, max_rows: int, rng: np.random.Generator
) -> Floats32:
    """Return the Hessians of a sample of rows over their chances, and zero for the other rows."""
    n_outputs, n_rows = hessians.shape
    size = min(max(_ROWS_PER_SHARE * n_rows // n_outputs, _MIN_ROWS), max_rows)
    if size + WIDTH >= n_rows:
        return hessians
    sampled = np.zeros_like(hessians)
    for k, hessian in enumerate(hessians):
        drawn, chances = sample_proportionally(hessian + np.abs(gradients[k]), size, rng)
        sampled[k, drawn] = hessian[drawn] / chances
    return sampled
