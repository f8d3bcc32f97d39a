"""Groups of rows that are not independent: those that the user names, and copies of one row."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._utils.memory import chunks, rows_in_budget
from .._utils.sampling import subsample_indices
from .._utils.typing import Floats, Floats32, Indices
from .._utils.warnings import warn
from .cells import unmasked
from .series import distinct_cells
from .table import Table

# The most rows and columns that are read to tell whether rows depend on each other.
_SAMPLE_ROWS = 2**14
_SAMPLE_COLUMNS = 256
# A table of so few distinct rows cannot be validated row by row.
FEW_ROWS = 50


def read_groups(groups: Any, n_rows: int, rows: Indices | None) -> Indices | None:
    """Return the group of each of ``rows``, or of all, numbered in order of appearance."""
    if groups is None:
        return None
    groups = nw.from_native(groups, series_only=True, pass_through=True)
    if not isinstance(groups, nw.Series):
        groups = np.asarray(unmasked(groups), object if isinstance(groups, list | tuple) else None)
    if groups.shape != (n_rows,):
        raise ValueError(f"groups must have shape ({n_rows},); got {groups.shape}.")
    codes = distinct_cells(groups).codes
    if rows is not None:
        codes = codes[rows]
    if codes.min() < 0:
        raise ValueError(
            "groups has missing values. Give each such row a group, or one of its own."
        )
    if codes.min() == codes.max():
        warn("All rows are in one of the groups, which cannot be held out whole, so it is ignored.")
        return None
    return _numbered(codes)


def _sample_shape(table: Table) -> tuple[int, Indices]:
    """Return how many rows, and which columns, are read to tell whether rows are independent."""
    columns = subsample_indices(len(table.columns), _SAMPLE_COLUMNS)
    return min(_SAMPLE_ROWS, rows_in_budget(len(columns), share=1 / 8)), columns


def find_copies(table: Table, y: NDArray[Any]) -> Indices | None:
    """Return a group for each row and its copies, as after oversampling; None if there are none.

    Rows that are alike may instead be separate observations of one pattern, and each is then
    evidence. They are taken for that if the patterns are few, if the frequencies of their cells
    make most repeats likely by chance, or if a pattern's repeats often differ in their targets.
    """
    size, columns = _sample_shape(table)
    rows = subsample_indices(table.n_rows, size)
    bits = _bits(table.cells(rows, columns))
    targets = y[rows]
    _, firsts, patterns = np.unique(_hashes(bits), return_index=True, return_inverse=True)
    originals = firsts[patterns]
    repeats = np.flatnonzero(originals != np.arange(len(rows)))
    if not len(repeats) or len(firsts) <= FEW_ROWS:
        return None
    disagreement = np.mean(targets[repeats] != targets[originals[repeats]])
    by_chance = 1 - np.square(np.unique_counts(targets).counts / len(rows)).sum()
    if disagreement > by_chance / 10:
        return None
    # The log of how many rows would have each repeat's cells, if the columns were independent.
    log_expected = np.full(len(repeats), np.log(table.n_rows))
    for cells in bits.T:
        ordered = np.sort(cells)
        repeated = cells[repeats]
        n_equal = ordered.searchsorted(repeated, "right") - ordered.searchsorted(repeated)
        log_expected += np.log(n_equal / len(rows))
    if np.median(log_expected) > 0:
        return None
    hashes = np.empty(table.n_rows, np.uint64)
    for chunk in chunks(table.n_rows, len(columns)):
        cells = table.cells(np.arange(chunk.start, chunk.stop), columns)
        hashes[chunk] = row_hashes(np.column_stack([cells, y[chunk]]))
    return _numbered(hashes)


def design_effect(
    table: Table, y: NDArray[Any], weights: Floats32 | None, groups: Indices
) -> float:
    """Return the design effect of the groups: how many rows are worth one independent row.

    That is the variance of a column's covariance with the target if groups are the units, over that
    if rows are, for the median column. Five copies of each row give 5. So do five visits of each
    patient, if the columns and the target are the patient's own; if they differ by visit, it is 1.
    """
    size, columns = _sample_shape(table)
    # Whole groups are sampled, in a random order, unless they are too large for that.
    shuffled = np.random.default_rng(0).permutation(groups.max() + 1)[groups]
    last_group = np.bincount(shuffled).cumsum().searchsorted(size)
    rows = np.flatnonzero(shuffled <= last_group)
    if len(np.unique(shuffled[rows])) < FEW_ROWS or len(rows) > 2 * size:
        rows = subsample_indices(len(groups), size)
    groups = _numbered(groups[rows])
    row_weights = np.ones(len(rows)) if weights is None else weights[rows]
    y = y[rows]
    if y.dtype.kind != "f":
        y = y == np.bincount(y).argmax()
    residuals = row_weights * (y - np.average(y, weights=row_weights))
    ratios = []
    for cells in table.cells(rows, columns).T:
        # Ranks serve for numbers, categories and missing cells alike.
        _, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
        ranks = (counts.cumsum() - counts)[codes]
        products = residuals * (ranks - ranks.mean())
        products -= products.mean()
        if products.any():
            products /= np.abs(products).max()
            by_group = np.bincount(groups, products)
            ratios.append(np.square(by_group).sum() / (products @ products))
    return max(float(np.median(ratios or [1])), 1.0)


def row_hashes(cells: Floats) -> NDArray[np.uint64]:
    """Return a hash of each row of some cells."""
    return _hashes(_bits(cells))


def _numbered(keys: NDArray[Any]) -> Indices:
    """Return each key's number, in order of first appearance."""
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[places]


def _bits(cells: Floats) -> NDArray[np.uint64]:
    """Return integers that are equal for equal cells, and for missing ones."""
    return np.where(np.isnan(cells), np.inf, cells + 0.0).view(np.uint64)


def _hashes(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Return a hash of each row. The shift brings down the bits in which round numbers differ."""
    factors = np.random.default_rng(0).integers(2**64, size=bits.shape[1], dtype=np.uint64)
    return (bits ^ bits >> np.uint64(37)) @ (factors | np.uint64(1))
