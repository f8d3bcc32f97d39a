"""How far new rows, and their scores, have moved from those of training."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._estimators.wrappers.unwrapping import Unwrapped, unwrap
from .._formula.background import training_cells
from .._model.features import NumericFeature
from .._model.model import Link, Model, checked_event
from .._training.prediction.predictor import Predictor
from .._training.summaries import N_QUANTILES, profiled
from .._utils.sampling import MEDIUM_SAMPLE, SMALL_SAMPLE
from .._utils.typing import Floats
from .._utils.warnings import warn
from ._metrics import flagged_rows
from ._scan import Columns, Scan, ScoredRows
from ._shifts import RowSample, Shifts, TermTotals

# The stability index is by convention taken over deciles.
_N_BINS = 10
# The quantiles cannot tell a share under this from none, which would make the index infinite.
_LEAST_SHARE = 0.5 / N_QUANTILES
# A reference table is summarised from a sample of this many rows.
_REFERENCE_ROWS = 2**16


def stability_index(before: Floats, now: Floats) -> float:
    """Return the population stability index of two sets of shares."""
    before = np.maximum(before, _LEAST_SHARE)
    now = np.maximum(now, _LEAST_SHARE)
    return float((now - before) @ np.log(now / before))


class _DriftBins:
    """A column in bins: one for missing cells, and then up to `_N_BINS` + 1.

    Numbers are cut near the training deciles. The most frequent categories have a bin each.
    """

    def __init__(self, model: Model, k: int, quantiles: Floats) -> None:
        self.k = k
        self._fill = dict(model.imputed).get(k)
        categories = model.columns[k].categories
        self._is_numeric = categories is None
        values, counts = np.unique_counts(quantiles[~np.isnan(quantiles)])
        if categories is None:
            # Halfway between two values, so that the cells that tie with one cannot be parted.
            middles = values[:-1] / 2 + values[1:] / 2
            shares = counts.cumsum()[:-1] / counts.sum()
            distances = np.abs(shares[:, None] - np.arange(1, _N_BINS) / _N_BINS)
            self._edges = np.unique(middles[distances.argmin(axis=0)]) if len(middles) else middles
        else:
            commonest = values[np.argsort(-counts, kind="stable")[:_N_BINS]].astype(np.intp)
            self._by_code = np.zeros(len(categories) + 1, np.uint8)
            self._by_code[commonest] = 1 + np.arange(len(commonest))
        self._clipped = [
            feature
            for function in model.functions
            for feature in function.features
            if feature.column == k and isinstance(feature, NumericFeature) and feature.is_clipped
        ]
        self.shares = np.bincount(self._bins(quantiles), minlength=_N_BINS + 2) / len(quantiles)
        self.missing = self.shares[0] if self._fill is None else np.nan

    def _bins(self, cells: Floats) -> NDArray[np.uint8]:
        if self._is_numeric:
            places = np.zeros(len(cells), np.uint8)
            # So few comparisons are several times quicker than a binary search.
            for edge in self._edges:
                places += cells > edge
        else:
            places = self._by_code[np.fmax(cells, -1).astype(np.intp)]
        return (places + 1) * ~np.isnan(cells)

    def totals(self, cells: Floats, weights: Floats) -> Floats:
        """Return the weight in each bin, and then that of the missing cells and of those beyond.

        Cells beyond are unseen categories or clipped numbers. Their weight is NaN for a numeric
        column that the model does not clip.
        """
        is_missing = np.isnan(cells)
        beyond = np.nan
        if not self._is_numeric:
            beyond = weights[cells == -1].sum()
        elif self._clipped:
            beyond = weights[(cells < self._clipped[0].low) | (cells > self._clipped[0].high)].sum()
        if self._fill is not None:
            cells = np.where(is_missing, self._fill, cells)
        in_bins = np.bincount(self._bins(cells), weights, len(self.shares))
        return np.append(in_bins, [weights[is_missing].sum(), beyond])


class _DriftTotals(NamedTuple):
    """The ``weight`` of some rows: in all, ``flagged``, by column and figure, and by band."""

    weight: float
    flagged: float
    columns: Floats
    bands: Floats
    terms: TermTotals | None


class _Drift:
    """Measures rows against what a model keeps of its training rows."""

    def __init__(self, model: Model, sample_size: int) -> None:
        self._model = model
        self._columns = [_DriftBins(model, k, cells) for k, cells in training_cells(model).items()]
        self._shifts = Shifts(model, sample_size) if Shifts.are_known(model) else None

    def totals(self, rows: ScoredRows) -> _DriftTotals:
        model = self._model
        (table,) = rows.tables
        (scores,) = rows.results
        weights = rows.weights
        every = np.arange(len(weights))
        by_band: Any = np.empty(0)
        columns = [
            bins.totals(table.cells(every, np.array([bins.k]))[:, 0], weights)
            for bins in self._columns
        ]
        if bands := model.bands:
            raw = Predictor(model).scores(table) if model.link is Link.LOG else scores
            by_band = np.bincount(bands.places(raw), weights, len(bands.shares))
        return _DriftTotals(
            weight=weights.sum(),
            flagged=np.nan if model.event is None else weights[flagged_rows(model, scores)].sum(),
            columns=np.reshape(columns, (-1, _N_BINS + 4)),
            bands=by_band,
            terms=self._shifts.totals(rows) if self._shifts else None,
        )

    def _score_shifts(self, totals: _DriftTotals) -> Floats:
        """Return how far each column has moved the score of the event, and then their sum."""
        model = self._model
        if not (self._shifts and totals.terms):
            return np.full(len(self._columns) + 1, np.nan if self._columns else 0.0)
        shifts = self._shifts.by_column(totals.terms, totals.weight)
        shifts = np.column_stack([shifts, shifts.sum(axis=1)])
        if model.link is not Link.SOFTMAX:
            return -shifts[0] if model.event == 0 else shifts[0]
        # Only the differences between the classes' scores mean anything.
        shifts -= shifts.mean(axis=0)
        return np.abs(shifts).max(axis=0) if model.event is None else shifts[model.event]

    def table(self, totals: _DriftTotals) -> Columns:
        model = self._model
        shares = totals.columns / totals.weight
        names = [model.columns[bins.k].name for bins in self._columns]
        names = ["`score`" if name == "score" else name for name in names]
        indices = [
            stability_index(bins.shares, now)
            for bins, now in zip(self._columns, shares[:, :-2], strict=True)
        ]
        of_score = np.nan
        if model.bands:
            of_score = stability_index(np.array(model.bands.shares), totals.bands / totals.weight)
        return {
            "column": np.array([*names, "score"], object),
            "psi": np.array([*indices, of_score]),
            "score_shift": self._score_shifts(totals),
            "flagged": np.full(len(names) + 1, totals.flagged / totals.weight),
            "missing_before": np.append([bins.missing for bins in self._columns], np.nan),
            "missing": np.append(shares[:, -2], np.nan),
            "beyond": np.append(shares[:, -1], np.nan),
        }


def drift_tables(scan: Scan) -> dict[Any, Columns]:
    """Return by segment the table of `drift`."""
    # A lazy table's segments are all sampled at once.
    sample_size = SMALL_SAMPLE if scan.is_lazy and scan.has_segments else MEDIUM_SAMPLE
    measure = _Drift(scan.models[0], sample_size)
    return {key: measure.table(totals) for key, totals in scan.totals(measure.totals).items()}


def _against(unwrapped: Unwrapped, reference: Any, sample_weight: Any) -> Unwrapped:
    """Return the model with summaries of the reference rows in place of its training rows'."""
    model = unwrapped.model
    columns = model.listed_columns or [0]
    weight_column = sample_weight if isinstance(sample_weight, str) else None
    scan = Scan([unwrapped], reference, sample_weight=weight_column)
    sample = scan.totals(partial(RowSample.of, columns=columns, size=_REFERENCE_ROWS))[None]
    data = sample.as_training_set(model, columns)
    return unwrapped._replace(model=replace(profiled(model, data), imputed=()))


def drift(
    model: Any, X: Any, by: Any = None, *, sample_weight: Any = None, reference: Any = None
) -> dict[str, Any]:
    """Measure how far some rows have moved from the training rows. It needs no labels.

    See :ref:`drift`.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package, which may be :ref:`wrapped <wrapped>`.
    X : table of shape (n_samples, n_features)
        The new rows, in memory or lazy.
    by : array-like of shape (n_samples,) or str, default=None
        Each row's period or segment, or the name of that column. It may have 1,000 values.
    sample_weight : array-like of shape (n_samples,) or str, default=None
        Weights of the rows, or the name of their column, which ``reference`` must then have too.
    reference : table of shape (n_reference, n_features), default=None
        Rows to compare with in place of the training rows, in memory or lazy.

    Returns
    -------
    dict
        A table for ``pd.DataFrame``, with an entry for each ``column`` that the model reads and
        then one for "score". A column of that very name is in backticks.

        - ``psi`` is the population stability index.
        - ``score_shift`` is how far the column has moved the mean score towards the event.
          For "score" it is the sum of those. Of several classes without a ``pos_label``, it is the
          largest such move in size. It is NaN unless the model is a
          :ref:`sum of terms <additive_model>`.
        - ``flagged`` is the share of the rows for which the model predicts its event.
        - ``missing_before`` and ``missing`` are the shares of missing cells, then and now.
        - ``beyond`` is the share of unseen categories, or of numbers that the model clips.

        With ``by``, a first column of that name has the segments.
    """
    unwrapped = unwrap(model)
    fitted = unwrapped.model
    if fitted.link is Link.LOGIT:
        checked_event(fitted.event, fitted.classes, "drift")
    if reference is not None:
        unwrapped = _against(unwrapped, reference, sample_weight)
    elif fitted.used_columns and not any(fitted.quantiles):
        raise ValueError(
            "This old model keeps nothing of its training rows. Pass them as reference."
        )
    elif not fitted.bands:
        warn(
            "The score has no psi, since the model was edited or is old, and so does not know how "
            "it scores its training rows. Pass them as reference."
        )
    scan = Scan([unwrapped], X, by=by, sample_weight=sample_weight)
    return scan.joined(drift_tables(scan))
