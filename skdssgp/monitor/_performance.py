"""The metrics of one model, and the differences between two, with intervals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._estimators.wrappers.unwrapping import Unwrapped, unwrap
from .._model.model import Model
from .._utils.typing import Floats
from ._histogram import max_bins
from ._intervals import Estimate, Influences, MetricRange, interval
from ._metrics import RANKING_NAMES, Metrics, Summary, flagged_rows, metrics_of
from ._scan import Columns, Scan, ScoredRows

_SWAP_NAMES = "rows_only_old", "rows_only_new", "events_only_old", "events_only_new"


class _FirstPass(NamedTuple):
    """Each model's summary, and the weight of the rows and events that only one of two flags."""

    summaries: list[Summary]
    swaps: Floats


def _swaps(models: Sequence[Model], rows: ScoredRows) -> Floats:
    if len(models) == 1 or models[0].event is None:
        return np.empty(0)
    old, new = map(flagged_rows, models, rows.results)
    alone = np.array([old & ~new, new & ~old])
    is_event = rows.y == models[0].event
    return np.append(alone @ rows.weights, alone @ (rows.weights * is_event))


def _difference(name: str, old: Estimate, new: Estimate, have_swaps: bool) -> Estimate:
    """Return the new estimate less the old.

    Two models that flag other rows may by chance have caught the same few events. So a share at the
    threshold gets the doubt of one more row on which they differ.
    """
    is_in_doubt = have_swaps and new.kind is MetricRange.SHARE and name not in RANKING_NAMES
    return Estimate(MetricRange.ANY, new.value - old.value, new.n_rows if is_in_doubt else math.inf)


@dataclass(frozen=True)
class _Passes:
    """The two passes, for one model or for the second of two less the first."""

    models: Sequence[Model]
    metrics: Sequence[Metrics]
    has_counts: bool
    is_lazy: bool
    limit: float

    def first(self, rows: ScoredRows) -> _FirstPass:
        summaries = [metrics.summary(rows, self.has_counts, self.limit) for metrics in self.metrics]
        return _FirstPass(summaries, _swaps(self.models, rows))

    def estimates(self, first: _FirstPass) -> dict[str, Estimate]:
        new = self.metrics[-1].estimates(first.summaries[-1])
        if len(self.models) == 1:
            return new
        old = self.metrics[0].estimates(first.summaries[0])
        have_swaps = bool(first.swaps.any())
        return {
            name: _difference(name, old[name], new[name], have_swaps) for name in new if name in old
        }

    def second(self, firsts: Mapping[Any, _FirstPass], rows: ScoredRows) -> Influences:
        summaries = firsts[rows.segment].summaries
        influences = self.metrics[-1].influences(rows, summaries[-1])
        if len(self.models) == 2:
            old = self.metrics[0].influences(rows, summaries[0])
            influences = {name: new - old[name] for name, new in influences.items() if name in old}
        by_metric = np.array(list(influences.values()))
        return Influences.of(by_metric, rows, self.has_counts, is_hashed=self.is_lazy)


def _table(estimates: Mapping[str, Estimate], influences: Influences, swaps: Floats) -> Columns:
    errors, multiples = influences.errors()
    lows, highs = np.transpose(list(map(interval, estimates.values(), errors, multiples)))
    return {
        "metric": np.array([*estimates, *_SWAP_NAMES[: len(swaps)]], object),
        "value": np.append([estimate.value for estimate in estimates.values()], swaps),
        "low": np.append(lows, swaps),
        "high": np.append(highs, swaps),
    }


def metric_tables(scan: Scan) -> dict[Any, Columns]:
    """Return by segment the table of `performance`, or for two models that of `compare`."""
    passes = _Passes(
        models=scan.models,
        metrics=metrics_of(scan),
        has_counts=scan.has_counts(),
        is_lazy=scan.is_lazy,
        limit=max_bins(scan),
    )
    firsts = scan.totals(passes.first)
    influences = scan.totals(partial(passes.second, firsts))
    return {
        key: _table(passes.estimates(first), influences[key], first.swaps)
        for key, first in firsts.items()
    }


def performance(
    model: Any, X: Any, y: Any, by: Any = None, sample_weight: Any = None, groups: Any = None
) -> dict[str, Any]:
    """Measure a model on labelled rows, with a 95% interval for each metric.

    A classifier has ``roc_auc``, ``average_precision``, ``log_loss`` and ``accuracy``. With more
    than two classes, the first two are means over those that have rows, each against the rest. For
    its :ref:`event <pos_label>` it also has ``observed_over_expected``, and ``precision`` and
    ``recall`` at its own threshold.

    A regressor has its own loss, such as ``mean_poisson_deviance``, and ``mean_squared_error``,
    ``mean_absolute_error``, ``r2`` and ``observed_over_expected``. A quantile has
    ``share_at_or_below`` in place of the last. See :ref:`intervals`.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package, which may be :ref:`wrapped <wrapped>`.
    X : table of shape (n_samples, n_features)
        Rows that the fit has not seen, in memory or lazy.
    y : array-like of shape (n_samples,) or str
        Their labels or values, or the name of their column.
    by : array-like of shape (n_samples,) or str, default=None
        Each row's period or segment, or the name of that column. It may have 1,000 values.
    sample_weight : array-like of shape (n_samples,) or str, default=None
        Weights of the rows, or the name of their column. They are counts as the estimator's
        ``frequency_weights`` says.
    groups : array-like of shape (n_samples,) or str, default=None
        A label for each row's group, such as its customer, or the name of their column. The
        intervals then allow for what a group's rows have in common.

    Returns
    -------
    dict
        A table for ``pd.DataFrame``, with ``metric``, ``value``, ``low`` and ``high``. With ``by``,
        a first column of that name has the segments. A metric is NaN where its rows do not define
        it, as a period without events does not define the AUC.
    """
    scan = Scan([unwrap(model)], X, y=y, by=by, sample_weight=sample_weight, groups=groups)
    return scan.joined(metric_tables(scan))


def _purpose(unwrapped: Unwrapped) -> tuple[Any, ...]:
    """Return the classes and the event of a model, and any quantile that it predicts."""
    estimator, model = unwrapped
    is_quantile = getattr(estimator, "loss", None) == "quantile"
    return model.classes, model.event, estimator.quantile if is_quantile else None


def compare(
    old: Any,
    new: Any,
    X: Any,
    y: Any,
    by: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
) -> dict[str, Any]:
    """Measure how much each metric of a new model exceeds that of an old one, on the same rows.

    The differences are paired, so their intervals are far narrower than those of the two models.
    Where one excludes zero, the rows tell the models apart.

    Parameters
    ----------
    old, new : estimator
        Fitted estimators of this package for the same target, which may be
        :ref:`wrapped <wrapped>`. They may read different columns.
    X : table of shape (n_samples, n_features)
        Rows that the fits have not seen, in memory or lazy.
    y : array-like of shape (n_samples,) or str
        Their labels or values, or the name of their column.
    by : array-like of shape (n_samples,) or str, default=None
        Each row's period or segment, or the name of that column. It may have 1,000 values.
    sample_weight : array-like of shape (n_samples,) or str, default=None
        Weights of the rows, or the name of their column. They are counts as the estimator's
        ``frequency_weights`` says.
    groups : array-like of shape (n_samples,) or str, default=None
        A label for each row's group, such as its customer, or the name of their column. The
        intervals then allow for what a group's rows have in common.

    Returns
    -------
    dict
        A table as from :func:`performance`, of the metrics that both have. For classifiers with an
        event, four more entries count what one flags at its own threshold and the other does not:
        ``rows_only_old``, ``rows_only_new``, ``events_only_old`` and ``events_only_new``. They are
        sums of the weights, and their ``low`` and ``high`` are their ``value``.
    """
    models = [unwrap(old), unwrap(new)]
    if _purpose(models[0]) != _purpose(models[1]):
        raise ValueError(
            "old and new must predict the same thing, but their classes, their pos_label or their "
            "quantile differ."
        )
    scan = Scan(models, X, y=y, by=by, sample_weight=sample_weight, groups=groups)
    return scan.joined(metric_tables(scan))
