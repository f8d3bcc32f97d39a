"""A card as a table for users, with the rows that fall in each of its bins."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._data import Table
from ..._model.bins import Bins
from ..._model.card import Characteristic
from ..._model.features import Column
from ..._utils.statistics import ratios
from ..._utils.typing import Floats
from .effects import column_cells


def bin_totals(all_bins: Sequence[Bins], table: Table, figures: Sequence[Floats]) -> Floats:
    """Return by figure and bin the sums of some figures of the rows, with the columns in turn."""
    totals = [np.empty((len(figures), 0))]
    for bins in all_bins:
        places = bins.places(column_cells(table, bins.column))
        totals.append(np.array([np.bincount(places, figure, len(bins)) for figure in figures]))
    return np.hstack(totals)


def bin_names(all_bins: Sequence[Bins], columns: Sequence[Column]) -> dict[str, NDArray[Any]]:
    """Return the ``column`` and the ``bin`` of each line of a table."""
    names = []
    labels = []
    for bins in all_bins:
        column = columns[bins.column]
        names += [column.name] * len(bins)
        labels += bins.labels(column)
    return {"column": np.array(names, object), "bin": np.array(labels, object)}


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


def _evidence(counts: Floats, events: Floats) -> Floats:
    """Return the weight of evidence of each bin of a column, and its information value."""
    others = np.maximum(counts - events, 0)
    if not (events.any() and others.any()):
        return np.full((2, len(counts)), np.nan)
    # Half a row of each kind keeps finite a bin that has only one. An empty bin says nothing.
    added = ((events == 0) | (others == 0)) * min(counts[counts > 0].min(), 1) / 2
    of_events = (events + added) / events.sum()
    of_others = (others + added) / others.sum()
    woe = np.where(counts > 0, np.log(of_others / of_events), 0.0)
    return np.array([woe, (of_others - of_events) * woe])


def card_table(
    characteristics: Sequence[Characteristic],
    columns: Sequence[Column],
    counts: Floats,
    events: Floats,
) -> dict[str, NDArray[Any]]:
    """Return the `points_table` of a classifier, which also has each bin's evidence."""
    ends = np.cumsum([len(c.bins) for c in characteristics], dtype=int)
    parts = map(_evidence, np.split(counts, ends), np.split(events, ends))
    woe, iv = np.hstack(list(parts))
    return points_table(characteristics, columns, counts, events) | {"woe": woe, "iv": iv}
