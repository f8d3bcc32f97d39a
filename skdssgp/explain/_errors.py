"""Standard errors for the weights of a model's terms."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.frequencies import are_counts
from .._estimators.scorecard import learner_of
from .._estimators.wrappers.unwrapping import Unwrapped, unwrap_sum
from .._formula.terms.table import term_table
from .._glm.families import Family, Gaussian, Multinomial, Tweedie
from .._glm.inference import estimate
from .._glm.losses.catalogue import LOSSES
from .._model.model import Link
from .._training.fingerprints import has_training_rows
from .._training.prediction.staged import term_values
from .._utils.typing import Floats
from .._utils.warnings import listing, warn


def _family(unwrapped: Unwrapped, y: NDArray[Any]) -> Family:
    """Return the likelihood of the estimator's loss, after checking that it suits ``y``."""
    estimator, model = unwrapped
    if not model.link.is_regression:
        for code, label in enumerate(model.classes):
            if code not in y:
                raise ValueError(f"y must have rows of every class, and has none of {label!r}.")
        return Multinomial(y)
    if model.link is Link.LOG:
        if y.min() < 0 or not y.any():
            raise ValueError(f"loss={estimator.loss!r} requires non-negative y and sum(y) > 0.")
        return Tweedie(y, LOSSES[estimator.loss].parameter_of(estimator))
    if estimator.loss in ("relative", "robust"):
        raise ValueError(f"Under loss={estimator.loss!r}, the standard errors are in constants_.")
    if estimator.loss != "squared_error":
        raise ValueError(
            f"standard_errors needs a smooth likelihood, which loss={estimator.loss!r} does not "
            "have. Refit with max_rounds=0 and these terms on bootstrap samples instead."
        )
    return Gaussian(y)


def standard_errors(
    model: Any, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
) -> dict[str, Any]:
    """Refit a model's terms on some rows without a penalty, and give each weight a standard error.

    The rows must be new to a model that has searched for terms. On its training rows the search
    has picked those that look best, so they are refused. A model of given ``terms`` alone may be
    given any rows.

    The errors are those of a generalised linear model, whose dispersion is 1 for classes and under
    the Poisson loss, and else Pearson's estimate. Where the residuals show such an error to be too
    small, as of overdispersed counts, it is the sandwich estimate. So are all errors under weights
    that are not counts. With ``groups`` they are clustered.

    Parameters
    ----------
    model : estimator
        A fitted estimator whose model is a sum of terms, which may be :ref:`wrapped <wrapped>`. It
        does not change. A regressor must not have a quantile loss or the absolute error.
    X : table of shape (n_samples, n_features)
        The columns that were given to ``fit``, on other rows.
    y : array-like of shape (n_samples,) or str
        Their labels or values, or the name of their column.
    sample_weight : array-like of shape (n_samples,) or str, default=None
        Their weights, or the name of their column. They are counts as the estimator's
        ``frequency_weights`` says. Class weights do not apply.
    groups : array-like of shape (n_samples,) or str, default=None
        A label for each row's group, such as its patient or customer, or the name of their column.

    Returns
    -------
    dict
        A table for ``pd.DataFrame``, with the ``text``, ``weight`` and ``standard_error`` of each
        entry of ``terms_``. The intercept is refitted too, but no constraint applies. An offset
        keeps its weight of 1, with no error. A term that is constant on these rows, or a
        combination of earlier ones, has NaN. With more than two classes, a weight and an error are
        arrays with one for each class, against the first.
    """
    unwrapped = unwrap_sum(model, "standard_errors")
    estimator, fitted = unwrapped
    rows = unwrapped.read_labelled(X, y, sample_weight, groups)
    table = rows.table
    targets = rows.y
    weights = rows.weights
    family = _family(unwrapped, targets)
    has_counts = are_counts(rows.source, rows.targets, learner_of(estimator).frequency_weights)
    if has_training_rows(fitted.functions[0], table, targets, weights if has_counts else None):
        raise ValueError(
            "X has the rows on which the model chose its terms, where their errors would be too "
            "small. Pass rows that the fit has not seen, such as a test set."
        )
    # An offset is the first term, and its weight is not estimated.
    n_fixed = 1 if fitted.has_offset else 0
    texts = term_table(fitted)["text"]
    outputs = term_values(fitted, table) if fitted.n_terms else np.zeros((1, table.n_rows))
    offsets = np.zeros((table.n_rows, max(len(fitted.classes) - 1, 1)))
    offsets += outputs[:n_fixed].sum(axis=0)[:, None]
    # The refit starts from the constant model, as a new row may have an extreme score.
    start = offsets
    if fitted.link is Link.LOG:
        start = offsets + np.log(weights @ targets / (weights @ np.exp(offsets)))
    estimates, errors, unbounded = estimate(
        family,
        outputs[n_fixed:],
        offsets=offsets,
        start=start,
        weights=weights,
        groups=rows.groups,
        are_counts=has_counts,
    )
    if len(unbounded):
        names = listing([texts[n_fixed + k] for k in unbounded])
        warn(
            f"Some weights grow without limit: those of {names}. Their errors mean nothing. The "
            "rows that such a term marks may all have one outcome."
        )

    def by_term(values: Floats, of_offset: float) -> Any:
        values = np.insert(values, [0] * n_fixed, of_offset, axis=0)
        if fitted.link is Link.SOFTMAX:
            # The first class is the reference, and has zeros.
            return list(np.insert(values, 0, 0, axis=1))
        return values[:, 0]

    return {
        "text": texts,
        "weight": by_term(estimates, of_offset=1),
        "standard_error": by_term(errors, of_offset=0),
    }
