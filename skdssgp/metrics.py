"""The paper's measures. For ``scoring=``, wrap the first two in scikit-learn's ``make_scorer``."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import recall_score
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import column_or_1d

from ._data.targets import find_event
from ._estimators.fitted import model_of

__all__ = ["degenerate_share", "detection_rate", "false_positive_rate"]


def _flagged_share(
    y_true: Any, y_pred: Any, pos_label: Any, sample_weight: Any, of_positives: bool
) -> float:
    """Return the weighted share of the positive, or the other, rows that are predicted positive."""
    y_true = column_or_1d(y_true)
    y_pred = column_or_1d(y_pred)
    labels = unique_labels(y_true, y_pred).tolist()
    if pos_label is None and len(labels) != 2:
        raise ValueError(f"pos_label is needed unless there are two labels; found {labels}.")
    if pos_label is not None and pos_label not in labels and len(labels) > 1:
        raise ValueError(f"pos_label={pos_label!r} is not among the labels {labels}.")
    if pos_label is None:
        totals = np.bincount(y_true == labels[1], sample_weight, minlength=2).astype(float)
        if find_event(None, np.array(labels), totals) is None:
            raise ValueError(f"pos_label is needed, since {labels[1]!r} is the commoner label.")
        pos_label = labels[1]
    in_group = y_true == pos_label if of_positives else y_true != pos_label
    flagged = y_pred == pos_label
    return float(recall_score(in_group, flagged, sample_weight=sample_weight, zero_division=np.nan))


def detection_rate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The share of the positive rows that are predicted positive.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The true and the predicted labels.
    pos_label : label, default=None
        The positive class; by default the greater of two, unless that is a text with over 60% of
        the rows.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights of the rows.

    Returns
    -------
    float
        From 0 to 1, or NaN if no row is positive.
    """
    return _flagged_share(y_true, y_pred, pos_label, sample_weight, of_positives=True)


def false_positive_rate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The share of the other rows that are predicted positive.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The true and the predicted labels.
    pos_label : label, default=None
        The positive class; by default the greater of two, unless that is a text with over 60% of
        the rows.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights of the rows.

    Returns
    -------
    float
        From 0 to 1, or NaN if every row is positive.
    """
    return _flagged_share(y_true, y_pred, pos_label, sample_weight, of_positives=False)


def degenerate_share(model: Any) -> float:
    """The share of a fit's runs that, before calibration, gave every training row one class.

    Parameters
    ----------
    model : estimator of this package
        It must be fitted.

    Returns
    -------
    float
        From 0 to 1, or NaN if the data left nothing to run.
    """
    model_of(model)
    flags = model.runs_["degenerate"]
    return float(flags.mean()) if len(flags) else np.nan
