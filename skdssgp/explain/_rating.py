"""A model with a log link and without interactions as a table of relativities."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._additive.scorecard.effects import AdditiveModel, check_additive
from .._additive.scorecard.levels import cut_slopes
from .._additive.scorecard.segments import RunLimits
from .._additive.scorecard.tables import bin_names, bin_totals
from .._estimators.wrappers.unwrapping import unwrap_sum
from .._model.bins import simplified
from .._model.model import DecisionFunction, Link, Model
from .._model.program import Program
from .._training.prediction.predictor import Predictor
from .._utils.statistics import ratios
from .._utils.validation import check_integer

# A cut must lower the mean squared error of the log rate by the square of half a per cent.
_MIN_GAIN = 0.005**2


def _without_offset(model: Model) -> Model:
    """Return the model of the rate. An empty term replaces the offset, to keep the numbering."""
    if not model.has_offset:
        return model
    (old,) = model.functions
    new = DecisionFunction.of_terms(old.features, (Program(()), *old.programs[1:]))
    new = replace(new, weights=old.weights, intercept=old.intercept)
    return replace(model, functions=(new,), has_offset=False, required_columns=())


def rating_table(
    model: Any, X: Any, y: Any, sample_weight: Any = None, *, max_bins: int = 12
) -> dict[str, Any]:
    """Turn a model with a log link into a base rate, and a relativity for each bin of each column.

    A row's rate is the base rate times the relativities of its bins. The bin of a column that has
    the most exposure is its base level, of relativity 1. Every step of the model is an edge. Where
    its effect slopes, a bin has the mean over its rows, so the table is close to the model but not
    equal to it.

    A row's exposure is its weight, times the exponential of any offset.

    Parameters
    ----------
    model : estimator
        A fitted ``BoostedGPRegressor`` with the Poisson, gamma or Tweedie loss, which may be
        :ref:`wrapped <wrapped>`. Fit it with ``interaction_cst="no_interactions"``.
    X : table of shape (n_samples, n_features)
        The columns that were given to ``fit``.
    y : array-like of shape (n_samples,)
        Their values, as for ``fit``.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights of the rows, as for ``fit``.
    max_bins : int, default=12
        The most intervals into which a column's slopes are cut. The model's steps come on top.

    Returns
    -------
    dict
        A table for ``pd.DataFrame``, with ``column``, ``bin``, ``relativity`` and ``exposure``, and
        the ``observed`` and the model's ``fitted`` value for each unit of exposure, which are NaN
        without rows. The bins are as in :func:`scorecard`. ``base_rate`` is one number.
    """
    unwrapped = unwrap_sum(model, "rating_table")
    if unwrapped.model.link is not Link.LOG:
        raise ValueError(
            "A rating table needs a log link, which loss='poisson', 'gamma' and 'tweedie' have. "
            "For another model, use explain.scorecard."
        )
    rate = _without_offset(unwrapped.model)
    check_additive(rate, "A rating table")
    check_integer("max_bins", max_bins, 1)
    table, targets, weights, *_ = unwrapped.read_labelled(X, y, sample_weight)
    predictor = Predictor(unwrapped.model)
    additive = AdditiveModel(rate)
    exposures = weights * np.exp(predictor.offsets(table))
    limits = RunLimits(max_bins, rate.constraints.min_support, _MIN_GAIN)
    base = additive.base
    all_bins = []
    logs = list[float]()
    for k in rate.used_columns:
        effect = additive.effect(k, table, exposures)
        bins, values = simplified(effect.bins, cut_slopes(effect, exposures, limits))
        level = values[bin_totals([bins], table, [exposures]).argmax()]
        base += level
        all_bins.append(bins)
        logs += [value - level for value in values]
    figures = exposures, weights * targets, weights * predictor.predictions(table)
    exposure, observed, fitted = bin_totals(all_bins, table, figures)
    return bin_names(all_bins, rate.columns) | {
        "relativity": np.exp(logs),
        "exposure": exposure,
        "observed": ratios(observed, exposure),
        "fitted": ratios(fitted, exposure),
        "base_rate": math.exp(base),
    }
