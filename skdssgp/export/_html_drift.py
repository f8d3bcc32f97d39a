"""How far each column of the report's rows has moved from training."""

from collections.abc import Iterator

import numpy as np

from .._estimators.wrappers.unwrapping import LabelledTable
from .._formula.background import training_cells
from .._model.features import Column, NumericFeature
from .._model.model import Model
from .._utils.typing import Floats, Indices
from ._html_markup import number, paragraph, percent, table

_N_BINS = 10
# The field's usual reading of the index.
_VERDICTS = {0.25: "large", 0.1: "moderate", 0.0: "small"}


def _bins(column: Column, quantiles: Floats, cells: Floats) -> Indices:
    """Return the bin of each cell, from 0 for a missing one to `_N_BINS` + 1.

    Numbers are cut near the training deciles. The most frequent categories have a bin each.
    """
    values, counts = np.unique_counts(quantiles[~np.isnan(quantiles)])
    if column.categories is None:
        # Halfway between two values, so that the cells that tie with one cannot be parted.
        middles, shares = values[:-1] / 2 + values[1:] / 2, counts.cumsum()[:-1] / counts.sum()
        distances = np.abs(shares[:, None] - np.arange(1, _N_BINS) / _N_BINS)
        edges = np.unique(middles[distances.argmin(axis=0)]) if len(middles) else middles
        places = edges.searchsorted(cells)
    else:
        places = np.zeros(len(cells), np.intp)
        for place, code in enumerate(values[np.argsort(-counts, kind="stable")[:_N_BINS]], 1):
            places[cells == code] = place
    return np.where(np.isnan(cells), 0, 1 + places)


def stability_index(column: Column, quantiles: Floats, cells: Floats, weights: Floats) -> float:
    """Return the population stability index of some weighted cells against a column's quantiles."""
    before, now = (
        np.bincount(_bins(column, quantiles, own), w, _N_BINS + 2) / total
        for own, w, total in ((quantiles, None, len(quantiles)), (cells, weights, weights.sum()))
    )
    # The quantiles cannot tell a share under this from none, which would make the index infinite.
    before, now = (np.maximum(own, 0.5 / len(quantiles)) for own in (before, now))
    return float((now - before) @ np.log(now / before))


def _share_beyond(model: Model, k: int, cells: Floats, weights: Floats) -> float:
    """Return the share of unseen categories or of clipped numbers; NaN if those are not clipped."""
    if model.columns[k].categories is not None:
        return float(np.average(cells == -1, weights=weights))
    for f in (f for function in model.functions for f in function.features):
        if isinstance(f, NumericFeature) and f.column == k and f.is_clipped:
            return float(np.average((cells < f.low) | (cells > f.high), weights=weights))
    return np.nan


def drift(model: Model, rows: LabelledTable) -> Iterator[str]:
    """Yield a table of the columns that the model reads, from the one that has moved most."""
    if not any(model.quantiles):
        return
    found, every, fills = [], np.arange(rows.table.n_rows), dict(model.imputed)
    for k, quantiles in training_cells(model).items():
        cells = rows.table.cells(every, np.array([k]))[:, 0]
        missing = np.isnan(quantiles).mean(), np.average(np.isnan(cells), weights=rows.weights)
        if k in fills:
            cells, missing = np.where(np.isnan(cells), fills[k], cells), (np.nan, missing[1])
        index = stability_index(model.columns[k], quantiles, cells, rows.weights)
        verdict = next(word for least, word in _VERDICTS.items() if index >= least)
        shares = map(percent, (*missing, _share_beyond(model, k, cells, rows.weights)))
        found.append((index, (model.columns[k].name, number(index, ".3f"), verdict, *shares)))
    yield paragraph(
        "The population stability index (PSI) compares this report's rows with the training rows, "
        "over about ten bins of each column that the model reads, and one for missing cells. A "
        "shift of 0.1 or more counts as moderate, and one of 0.25 as large. On n rows, chance "
        "alone gives about 10 / n. Training shares are known to about 0.2%."
    )
    header = "Column", "PSI", "Shift", "Missing in training", "Missing now", "Clipped or unseen"
    yield table((row for _, row in sorted(found, key=lambda pair: -pair[0])), header)
