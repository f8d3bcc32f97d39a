"""Checking the sample weights, and combining them with the class weights."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array

from .._utils.memory import chunks
from .._utils.typing import ClassIndices, Floats, Floats32
from .cells import unmasked

NO_WEIGHT = "sample_weight must have at least one weight that is not zero."
# With this floor on each factor, a product of tiny weights does not vanish in float32.
_MIN_FACTOR = 1e-15


def read_weights(sample_weight: Any, n_rows: int) -> NDArray[np.floating] | None:
    """Return ``sample_weight`` as a checked array, or None."""
    if sample_weight is None:
        return None
    weights = read_batch_weights(sample_weight, n_rows)
    if not weights.any():
        raise ValueError(NO_WEIGHT)
    return weights


def read_batch_weights(sample_weight: Any, n_rows: int) -> NDArray[np.floating]:
    """Return the checked weights of a batch of rows, which may all be zero."""
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        unmasked(sample_weight),
        ensure_2d=False,
        dtype=[np.float64, np.float32],
        input_name="sample_weight",
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},); got {weights.shape}.")
    if weights.min() < 0:
        raise ValueError("sample_weight must not be negative.")
    return weights


def class_totals(
    codes: ClassIndices, weights: NDArray[np.floating] | None, n_classes: int
) -> Floats:
    """Return the total weight of each class."""
    if weights is None and n_classes == 2:
        # Counting like this is tens of times quicker than bincount.
        n_second = np.count_nonzero(codes)
        return np.array([len(codes) - n_second, n_second], float)
    totals = np.zeros(n_classes)
    for chunk in chunks(len(codes), 1):
        totals += np.bincount(codes[chunk], None if weights is None else weights[chunk], n_classes)
    return totals


def _class_factors(class_weight: Any, classes: list[Any], totals: Floats) -> Any:
    """Return the factor that ``class_weight`` gives each class."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return 1 / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    # A fold of a cross-validation may lack a class, so a spare key alone is no error.
    unknown = [label for label in class_weight if label not in classes]
    if unknown and any(label not in class_weight for label in classes):
        raise ValueError(f"class_weight has {unknown}, which are not among the classes {classes}.")
    given = [class_weight.get(label, 1) for label in classes]
    if not all(isinstance(w, int | float | np.number) and 0 <= w < math.inf for w in given):
        raise ValueError(f"class_weight must hold finite numbers of at least 0; got {given}.")
    if not np.dot(given, totals):
        raise ValueError("class_weight must give some class a weight that is not zero.")
    return np.array(given, float)


def combine_weights(
    codes: NDArray[Any],
    classes: NDArray[Any],
    sample_weight: NDArray[np.floating] | None,
    class_weight: Any,
) -> Floats32 | None:
    """Return sample weight times class weight, scaled to at most 1; None if all are equal."""
    if sample_weight is None and class_weight is None:
        return None
    weights = np.ones(len(codes), np.float32)
    if sample_weight is not None:
        np.divide(sample_weight, sample_weight.max(), out=weights, casting="unsafe")
    np.maximum(weights, _MIN_FACTOR, out=weights)
    if class_weight is not None:
        totals = class_totals(codes, weights, len(classes))
        factors = _class_factors(class_weight, classes.tolist(), totals)
        factors = np.where(factors > 0, np.maximum(factors / factors.max(), _MIN_FACTOR), 0)
        weights *= factors.astype(np.float32)[codes]
    return None if weights.min() == weights.max() else weights
