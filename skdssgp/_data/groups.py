"""Groups of rows that are not independent: those that the user names, and copies of one row."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._utils.memory import chunks, rows_in_budget
from .._utils.sampling import subsample_indices
from .._utils.typing import Floats, Floats32, Indices
from .._utils.warnings import warn
from .cells import from_array, unmasked
from .series import series_cells
from .table import Table

# The most rows and columns that are read to tell whether rows depend on each other.
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 2**14, 256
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
    cells: Any = (
        series_cells(groups, True) if isinstance(groups, nw.Series) else from_array(groups, True)
    )
    codes = cells.codes if rows is None else cells.codes[rows]
    if codes.min() < 0:
        raise ValueError(
            "groups has missing values. Give each such row a group, or one of its own."
        )
    if codes.min() == codes.max():
        warn("All rows are in one of the groups, which cannot be held out whole, so it is ignored.")
        return None
    return _numbered(codes)


def find_copies(table: Table, y: NDArray[Any]) -> Indices | None:
    """Return a group for each row and its copies, as after oversampling; None if there are none.

    Rows that are alike may instead be separate observations of one pattern, and each is then
    evidence. They are taken for that if the patterns are few, if the frequencies of their cells
    make most repeats likely by chance, or if a pattern's repeats often differ in their targets.
    """
    columns = subsample_indices(len(table.columns), _SAMPLE_COLUMNS)
    rows = subsample_indices(table.n_rows, min(_SAMPLE_ROWS, rows_in_budget(len(columns), 1 / 8)))
    bits = _bits(table.cells(rows, columns))
    targets = y[rows]
    _, firsts, patterns = np.unique(_hashes(bits), return_index=True, return_inverse=True)
    repeats = np.flatnonzero(firsts[patterns] != np.arange(len(rows)))
    if not len(repeats) or len(firsts) <= FEW_ROWS:
        return None
    disagreement = np.mean(targets[repeats] != targets[firsts[patterns[repeats]]])
    by_chance = 1 - np.square(np.unique_counts(targets).counts / len(rows)).sum()
    if disagreement > by_chance / 10:
        return None
    # The log of how many rows would have each repeat's cells, if the columns were independent.
    log_expected = np.full(len(repeats), np.log(table.n_rows))
    for cells in bits.T:
        ordered = np.sort(cells)
        own = cells[repeats]
        log_expected += np.log(
            (ordered.searchsorted(own, "right") - ordered.searchsorted(own)) / len(rows)
        )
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
    """Return how many rows the groups make worth one independent row.

    That is the variance of a column's covariance with the target if groups are the units, over that
    if rows are, for the median column. Five copies of each row give 5. So do five visits of each
    patient, if the columns and the target are the patient's own; if they differ by visit, it is 1.
    """
    columns = subsample_indices(len(table.columns), _SAMPLE_COLUMNS)
    size = min(_SAMPLE_ROWS, rows_in_budget(len(columns), 1 / 8))
    # Whole groups are sampled, in a random order.
    ranks = np.random.default_rng(0).permutation(groups.max() + 1)[groups]
    rows = np.flatnonzero(ranks <= np.bincount(ranks).cumsum().searchsorted(size))
    if len(np.unique(ranks[rows])) < FEW_ROWS or len(rows) > 2 * size:
        rows = subsample_indices(len(groups), size)
    own_groups = _numbered(groups[rows])
    shares = np.ones(len(rows)) if weights is None else weights[rows]
    target = y[rows] if y.dtype.kind == "f" else y[rows] == np.bincount(y[rows]).argmax()
    residuals = shares * (target - np.average(target, weights=shares))
    ratios = []
    for cells in table.cells(rows, columns).T:
        # Ranks serve for numbers, categories and missing cells alike.
        _, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
        ranked = (counts.cumsum() - counts)[places]
        products = residuals * (ranked - ranked.mean())
        if (products := products - products.mean()).any():
            products /= np.abs(products).max()
            ratios.append(
                np.square(np.bincount(own_groups, products)).sum() / (products @ products)
            )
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
