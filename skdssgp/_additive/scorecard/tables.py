"""A card as a table for users, with the rows that fall in each of its bins."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._data import Table
from ..._model.bins import Bins
from ..._model.card import Characteristic
from ..._model.features import Column
from ..._utils.typing import Floats
from .effects import column_cells


def bin_totals(all_bins: Sequence[Bins], table: Table, figures: Sequence[Floats]) -> Floats:
    """Return by figure and bin the sums of some figures of the rows, with the columns in turn."""
    totals = [np.empty((len(figures), 0))]
    for bins in all_bins:
        places = bins.places(column_cells(table, bins.column))
        totals.append(np.array([np.bincount(places, own, len(bins)) for own in figures]))
    return np.hstack(totals)


def bin_names(all_bins: Sequence[Bins], columns: Sequence[Column]) -> dict[str, NDArray[Any]]:
    """Return the ``column`` and the ``bin`` of each line of a table."""
    return {
        "column": np.array(
            [columns[b.column].name for b in all_bins for _ in range(len(b))], object
        ),
        "bin": np.array([label for b in all_bins for label in b.labels(columns[b.column])], object),
    }


def ratios(numerators: Floats, denominators: Floats) -> Floats:
    """Return the ratios, with NaN for a bin without rows."""
    return numerators / np.where(denominators, denominators, np.nan)


def points_table(
    characteristics: Sequence[Characteristic],
    columns: Sequence[Column],
    counts: Floats,
    events: Floats,
) -> dict[str, NDArray[Any]]:
    """Return the table of `explain.scorecard`, given each bin's weight and that of its events."""
    are_whole = not (counts % 1).any() and (counts < 2**53).all()
    return bin_names([c.bins for c in characteristics], columns) | {
        "points": np.array([points for c in characteristics for points in c.points], int),
        "count": counts.astype(int if are_whole else float),
        "event_rate": ratios(events, counts),
    }
