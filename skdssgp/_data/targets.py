"""Checking and coding the labels and the weights."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array, column_or_1d

from .._data import chunks
from .categories import warn_if_near_twins
from .cells import is_missing

MAX_CLASSES = 1000


def read_labels(y: Any, n_rows: int) -> NDArray[Any]:
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    if isinstance(y, list | tuple) and len({isinstance(label, str) for label in y}) > 1:
        y = np.array(y, object)  # or NumPy would spell a NaN or a number as text
    labels = np.asarray(y)
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    if len(labels) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} and {len(labels)}."
        )
    return labels


def find_classes(labels: NDArray[Any]) -> NDArray[Any]:
    """The distinct labels, sorted."""
    if labels.dtype.kind not in "biufUOT" or labels.dtype.char == "g":
        raise ValueError(f"Unknown label type: {labels.dtype}. Turn y into text or integers.")
    if labels.dtype.kind in "OT":
        distinct = list(set(labels.tolist()))
    else:
        # Asking for the counts makes NumPy sort, which is far faster than its hashing here.
        parts = [np.unique_counts(labels[chunk]).values for chunk in chunks(len(labels), 1)]
        distinct = np.unique(np.concatenate(parts)).tolist()
    if any(map(is_missing, distinct)):
        raise ValueError("y contains NaN or missing labels. Drop those rows, or label them.")
    if all(isinstance(label, str) for label in distinct):
        classes = np.array(sorted(map(str, distinct)), str if labels.dtype.kind == "U" else object)
        warn_if_near_twins("y has labels", classes.tolist(), "Clean them if they are one class.")
    elif all(
        isinstance(label, int | float | np.integer | np.floating | np.bool_) for label in distinct
    ):
        classes = np.array(sorted(distinct), None if labels.dtype == object else labels.dtype)
        if classes.dtype == object:
            raise ValueError("y has integers of more than 64 bits. Turn them into text.")
        if not all(map(math.isfinite, distinct)):
            raise ValueError("y contains infinity, which is not a label.")
        if any(label % 1 for label in distinct):
            raise ValueError("Unknown label type: continuous. A classifier needs discrete classes.")
    else:
        kinds = ", ".join(sorted({type(label).__name__ for label in distinct}))
        raise ValueError(f"Unknown label type: y must be all text or all numbers; got {kinds}.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y has {len(classes)} classes, and the limit is {MAX_CLASSES}.")
    return classes


def encode_labels(
    labels: NDArray[Any], classes: NDArray[Any], found: NDArray[Any] | None = None
) -> NDArray[np.unsignedinteger]:
    """The place of each label among the classes, in the narrowest type.

    ``found`` is `find_classes` of these labels, if the caller has made that pass already.
    """
    found = find_classes(labels) if found is None else found
    codes = np.empty(len(labels), np.min_scalar_type(len(classes)))
    places = {label: place for place, label in enumerate(classes.tolist())}
    if unknown := [label for label in found.tolist() if label not in places]:
        raise ValueError(f"y has labels that are not among the classes {list(places)}: {unknown}.")
    for chunk in chunks(len(labels), 1):
        if labels.dtype.kind in "OT":
            codes[chunk] = list(map(places.__getitem__, labels[chunk].tolist()))
        else:
            codes[chunk] = classes.searchsorted(labels[chunk])
    return codes


def read_weights(sample_weight: Any, n_rows: int) -> NDArray[np.floating] | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=[np.float64, np.float32], input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},); got {weights.shape}.")
    if weights.min() < 0:
        raise ValueError("sample_weight must not be negative.")
    if not weights.any():
        raise ValueError("sample_weight must have at least one weight that is not zero.")
    return weights


def class_totals(
    codes: NDArray[np.unsignedinteger], weights: NDArray[np.floating] | None, n_classes: int
) -> NDArray[np.float64]:
    totals = np.zeros(n_classes)
    for chunk in chunks(len(codes), 1):
        totals += np.bincount(codes[chunk], None if weights is None else weights[chunk], n_classes)
    return totals


def _class_factors(class_weight: Any, classes: list[Any], totals: NDArray[np.float64]) -> Any:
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
    codes: NDArray[np.unsignedinteger],
    classes: NDArray[Any],
    sample_weight: NDArray[np.floating] | None,
    class_weight: Any,
) -> NDArray[np.float32] | None:
    """Each row's weight, at most 1; None if all are equal."""
    if sample_weight is None and class_weight is None:
        return None
    weights = np.ones(len(codes), np.float32)
    if sample_weight is not None:
        np.divide(sample_weight, sample_weight.max(), out=weights, casting="unsafe")
    # The floors keep a product of tiny weights from vanishing in float32.
    np.maximum(weights, 1e-15, out=weights)
    if class_weight is not None:
        totals = class_totals(codes, weights, len(classes))
        factors = _class_factors(class_weight, classes.tolist(), totals)
        factors = np.where(factors > 0, np.maximum(factors / factors.max(), 1e-15), 0)
        weights *= factors.astype(np.float32)[codes]
    return None if weights.min() == weights.max() else weights
