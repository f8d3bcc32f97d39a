"""Checking the targets: class labels, which are encoded, or a regressor's values."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from .._model.categories import NUMBER_TYPES, CategoryIndex, is_missing
from .._utils.memory import chunks
from .._utils.typing import ClassIndices, Floats, Floats32, Indices
from .._utils.warnings import warn
from .cells import unmasked
from .suspect_text import warn_if_near_duplicates
from .weights import class_totals, combine_weights, read_weights

# A target with more distinct values than this is refused as classes.
MAX_CLASSES = 1000
MISSING_LABELS = "y contains NaN or missing labels. Drop those rows, or label them."
# Sums of squares of such targets, and of predictions far beyond them, are still finite.
MAX_TARGET = 1e115
# More classes than this, of under four rows each, are unlikely to be meant as classes.
_MANY_CLASSES = 20
# A text label with more than this share of the weight is not assumed to be the event.
_CLEAR_MAJORITY = 0.6

_NUMERIC_LABELS = (int, float, np.integer, np.floating, np.bool_)


def read_labels(y: Any, n_rows: int) -> NDArray[Any]:
    """Return ``y`` as a one-dimensional array of ``n_rows`` labels."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, list | tuple) and len({isinstance(label, str) for label in y}) > 1:
        # NumPy would otherwise turn a NaN or a number into text.
        y = np.array(y, object)
    labels = np.asarray(unmasked(y))
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    if len(labels) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} and {len(labels)}."
        )
    return labels


def find_classes(labels: NDArray[Any]) -> NDArray[Any]:
    """Return the distinct labels, sorted, or raise if they cannot be classes."""
    if labels.dtype.kind not in "biufUOT" or labels.dtype.char == "g":
        raise ValueError(f"Unknown label type: {labels.dtype}. Turn y into text or integers.")
    if labels.dtype.kind in "OT":
        distinct = list(set(labels.tolist()))
    else:
        # Asking for the counts makes NumPy sort, which is far faster than its hashing here.
        parts = [np.unique_counts(labels[chunk]).values for chunk in chunks(len(labels), 1)]
        distinct = np.unique(np.concatenate(parts)).tolist()
    if any(map(is_missing, distinct)):
        raise ValueError(MISSING_LABELS)
    if all(isinstance(label, str) for label in distinct):
        classes = np.array(sorted(map(str, distinct)), str if labels.dtype.kind == "U" else object)
        warn_if_near_duplicates(
            "y has labels", classes.tolist(), "Clean them if they are one class."
        )
    elif all(isinstance(label, _NUMERIC_LABELS) for label in distinct):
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
        raise ValueError(
            f"y has {len(classes)} classes, and the limit is {MAX_CLASSES}. Is it a regression "
            "target?"
        )
    return classes


def encode_labels(
    labels: NDArray[Any], classes: NDArray[Any], found: NDArray[Any] | None = None
) -> ClassIndices:
    """Return the index of each label among the classes, in the narrowest integer type.

    Labels of another type are matched by value, as categories are: True is the class "yes".
    ``found`` is `find_classes` of these labels, if the caller has made that pass already.
    """
    if found is None:
        found = find_classes(labels)
    if is_other_type(found, classes):
        index = CategoryIndex(classes.tolist())
        code_of = {label: index.code(label) for label in found.tolist()}
    else:
        code_of = {label: code for code, label in enumerate(classes.tolist())}
    if unknown := [label for label in found.tolist() if code_of.get(label, -1) < 0]:
        raise ValueError(
            f"y has labels that are not among the classes {classes.tolist()}: {unknown}."
        )
    codes = np.empty(len(labels), np.min_scalar_type(len(classes)))
    found_codes = np.array([code_of[label] for label in found.tolist()], codes.dtype)
    for chunk in chunks(len(labels), 1):
        if labels.dtype.kind in "OT":
            codes[chunk] = list(map(code_of.__getitem__, labels[chunk].tolist()))
        else:
            codes[chunk] = found_codes[found.searchsorted(labels[chunk])]
    return codes


def is_other_type(labels: NDArray[Any], classes: NDArray[Any]) -> bool:
    """Return whether the labels are text and the classes are not, or the reverse."""
    return len(labels) > 0 and isinstance(labels[0], str) != isinstance(classes[0], str)


class Targets(NamedTuple):
    """The targets and weights of the rows whose sample weight is not zero.

    Those are the ``rows``, or all rows if that is None. ``weights`` combine the ``sample_weight``
    with the class weights.
    """

    classes: NDArray[Any]
    y: NDArray[Any]
    weights: Floats32 | None
    sample_weight: NDArray[np.floating] | None
    rows: Indices | None

    def require_every_class(self, subject: str) -> None:
        """Raise if a class has no row. ``subject`` names the labels in the message."""
        counts = class_totals(self.y, weights=None, n_classes=len(self.classes))
        if absent := self.classes[counts == 0].tolist():
            raise ValueError(f"{subject} must have rows of every class, and has none of {absent}.")


def _weighted_rows(
    y: Any, sample_weight: Any, n_rows: int
) -> tuple[NDArray[Any], Any, Indices | None]:
    """Return ``y`` and the weights without rows of weight zero, and the rows kept if not all."""
    labels = read_labels(y, n_rows)
    weights = read_weights(sample_weight, n_rows)
    if weights is None or weights.all():
        return labels, weights, None
    rows = np.flatnonzero(weights)
    return labels[rows], weights[rows], rows


def read_values(y: Any, sample_weight: Any, n_rows: int) -> Targets:
    """Check a regressor's target and weights. Its ``y`` is float64, and it has no classes."""
    y, sample_weight, rows = _weighted_rows(y, sample_weight, n_rows)
    if y.dtype.kind not in "biufO":
        raise ValueError(f"y must be numbers; got {y.dtype}. Convert it, or use a classifier.")
    if y.dtype == object:
        y = [np.nan if is_missing(value) else value for value in y.tolist()]
        for value in y:
            if not isinstance(value, NUMBER_TYPES):
                raise ValueError(
                    f"y must be numbers; got {value!r:.80}. Convert it, or use a classifier."
                )
    y = np.asarray(y, np.float64)
    if np.isnan(y).any():
        raise ValueError("y contains NaN or missing values. Drop those rows, or fill them in.")
    if max(-y.min(), y.max()) > MAX_TARGET:
        raise ValueError(f"y contains infinity or a value too large: the limit is {MAX_TARGET:g}.")
    classes = np.empty(0)
    weights = combine_weights(y, classes, sample_weight, class_weight=None)
    return Targets(classes, y, weights=weights, sample_weight=sample_weight, rows=rows)


def read_targets(
    y: Any, sample_weight: Any, n_rows: int, class_weight: Any, classes: NDArray[Any] | None = None
) -> Targets:
    """Check and encode the labels and weights. Without ``classes``, those in ``y`` are used."""
    labels, sample_weight, rows = _weighted_rows(y, sample_weight, n_rows)
    found = find_classes(labels)
    if classes is None:
        classes = found
        if len(classes) > max(_MANY_CLASSES, len(labels) / 4):
            warn(
                f"y has {len(classes)} classes in {len(labels)} rows, so it looks like a "
                "regression target. Each value is treated as a class of its own."
            )
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}; two are needed.")
    codes = encode_labels(labels, classes, found)
    weights = combine_weights(codes, classes, sample_weight, class_weight)
    return Targets(classes, codes, weights=weights, sample_weight=sample_weight, rows=rows)


def find_event(pos_label: Any, classes: NDArray[Any], totals: Floats) -> int | None:
    """Return the `Model.event`, given the weight of each class.

    The order of text labels is an accident of spelling, as of "bad" and "good". So the second is
    not taken for the event if it is clearly the commoner one.
    """
    labels = classes.tolist()
    if pos_label is not None:
        if np.ndim(pos_label) or pos_label not in labels:
            raise ValueError(f"pos_label={pos_label!r:.80} is not among the classes {labels}.")
        return labels.index(pos_label)
    if len(labels) != 2:
        return None
    is_in_doubt = isinstance(labels[1], str) and totals[1] > _CLEAR_MAJORITY * totals.sum()
    return None if is_in_doubt else 1
