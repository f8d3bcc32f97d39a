"""Checking the visits that a strategy yields, since the kernels check nothing."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._kernels.layout import MIX, SAMPLING, TOURNAMENTS_PER_SUBSET
from .._utils.typing import Floats, Indices
from .._utils.validation import check_integer, check_number, check_option
from ..subsets import Visit

MAX_SUBSET_SIZE = 2**31


class PackedBlocks(NamedTuple):
    """The rows of some visits, concatenated. ``factors`` are the strategy's weights, if any."""

    sizes: list[int]
    rows: Indices
    factors: Floats | None


class VisitRule(NamedTuple):
    """How to draw subsets from a block: the kernels' VISIT record from ``n_subsets`` on."""

    n_subsets: int
    subset_size: int
    sampling: int = MIX
    difficulty_weight: float = 0.0
    difficulty_exponent: float = 0.0
    age_exponent: float = 0.0
    error_limit: float = math.inf
    n_tournaments: int = TOURNAMENTS_PER_SUBSET

    def record(self, start: int, n_rows: int, is_fresh: bool) -> tuple[Any, ...]:
        """Return the VISIT record of a block that is loaded at ``start`` in the workspace."""
        return start, n_rows, is_fresh, *self


def as_visits(yielded: Any) -> list[Visit]:
    """Return what a strategy yielded as a list of visits."""
    visits = yielded if isinstance(yielded, list) else [yielded]
    if not visits or not all(isinstance(visit, Visit) for visit in visits):
        raise ValueError(f"it must yield a Visit or a non-empty list of them; got {yielded!r:.80}.")
    return visits


def checked_blocks(visits: list[Visit], n_rows: int) -> PackedBlocks:
    """Return the rows and weights of some visits, or raise if they are not valid."""
    blocks = [np.asarray(visit.rows) for visit in visits]
    for block in blocks:
        if block.ndim != 1 or not len(block) or block.dtype.kind not in "iu":
            raise ValueError(
                "rows must be a non-empty, one-dimensional array of integer indices; "
                f"got shape {block.shape} and dtype {block.dtype}."
            )
    rows = np.concatenate(blocks, dtype=np.int64, casting="unsafe")
    # As an unsigned number, a negative index is too large as well.
    if rows.view(np.uint64).max() >= n_rows:
        bad = rows[(rows < 0) | (rows >= n_rows)][0]
        raise ValueError(f"rows must be from 0 to {n_rows - 1}; got {bad}, which is out of range.")
    sizes = [len(block) for block in blocks]
    if all(visit.weights is None for visit in visits):
        return PackedBlocks(sizes, rows, factors=None)
    factors = []
    for visit, size in zip(visits, sizes, strict=True):
        weights = np.ones(size) if visit.weights is None else np.asarray(visit.weights, float)
        if weights.shape != (size,) or not (weights.min() >= 0 and 0 < weights.max() < math.inf):
            raise ValueError("weights must be one finite number >= 0 for each row, not all zero.")
        factors.append(weights / weights.max())
    return PackedBlocks(sizes, rows, np.concatenate(factors))


def checked_rule(visit: Visit) -> VisitRule:
    """Return a visit's sampling settings, or raise if they are not valid."""
    size = MAX_SUBSET_SIZE if visit.subset_size is None else visit.subset_size
    check_integer("n_subsets", visit.n_subsets, 1, 2**31)
    check_integer("subset_size", size, 1, MAX_SUBSET_SIZE)
    check_option("sampling", visit.sampling, SAMPLING)
    check_number("difficulty_weight", visit.difficulty_weight, 0, 1)
    difficulty_exponent, age_exponent = visit.exponents
    for exponent in visit.exponents:
        check_number("exponents", exponent, 0, 5)
    if visit.error_limit is not None:
        check_integer("error_limit", visit.error_limit, 0)
    check_integer("n_tournaments", visit.n_tournaments, 1, 2**31)
    return VisitRule(
        n_subsets=visit.n_subsets,
        subset_size=size,
        sampling=SAMPLING[visit.sampling],
        difficulty_weight=visit.difficulty_weight,
        difficulty_exponent=difficulty_exponent,
        age_exponent=age_exponent,
        error_limit=math.inf if visit.error_limit is None else visit.error_limit,
        n_tournaments=visit.n_tournaments,
    )
