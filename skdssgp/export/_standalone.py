"""A classifier exported by skdssgp. It needs only NumPy.

Call decision_function(X), predict_proba(X) or predict(X). X is a data frame with the training
columns, or an array, sparse matrix or list of rows with them in the order of COLUMNS.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

# BEGIN MODEL
COLUMNS: tuple[str, ...] = ()
NAMED = False
CLASSES = np.empty(0)
_scores: Callable[[Callable[[int], Any]], list[Any]]
# END MODEL


def decision_function(X: Any) -> Any:
    """The logit of the second class, or with more than two classes a score for each."""
    n_rows, column = _open(X)
    with np.errstate(under="ignore"):
        scores = np.column_stack([np.broadcast_to(s, n_rows) for s in _scores(column)])  # noqa: F821
    return scores[:, 0] if len(CLASSES) == 2 else scores


def predict_proba(X: Any) -> Any:
    """The probability of each of CLASSES."""
    scores = decision_function(X)
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    with np.errstate(under="ignore"):
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


def predict(X: Any) -> Any:
    """The most probable of CLASSES."""
    scores = decision_function(X)
    return CLASSES[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]


def _open(X: Any) -> tuple[int, Callable[[int], Any]]:
    """The number of rows, and a function that gives a column's cells."""
    if hasattr(X, "columns"):
        labels = list(X.columns)
        if NAMED and any(isinstance(label, str) for label in labels):
            by_name = {str(label): label for label in labels}
            if absent := [name for name in COLUMNS if name not in by_name]:
                raise ValueError(f"X lacks the columns {absent}.")
            labels = [by_name[name] for name in COLUMNS]
        shape = len(X), len(labels)
    else:
        X = (
            X.tocsc()
            if hasattr(X, "tocsc")
            else X
            if isinstance(X, np.ndarray)
            else np.array(X, object)
        )
        shape = X.shape
    if len(shape) != 2 or shape[1] != len(COLUMNS):
        raise ValueError(f"X must be a table of {len(COLUMNS)} columns; got shape {shape}.")

    def column(k: int) -> Any:
        if hasattr(X, "columns"):
            return np.asarray(X[labels[k]])
        cells = X[:, [k]].toarray() if hasattr(X, "tocsc") else X[:, k]
        return (
            np.array(cells.tolist(), object)
            if np.ma.isMaskedArray(cells)
            else np.asarray(cells).ravel()
        )

    return shape[0], column


def _is_missing(cell: Any) -> bool:
    if isinstance(cell, (float, np.floating)):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def _numbers(column: Callable[[int], Any], k: int) -> Any:
    cells = column(k)
    if cells.dtype.kind in "biuf":
        return cells.astype(float)
    try:
        if cells.dtype.kind in "mM":
            raise TypeError("it holds dates or durations")
        return np.array([np.nan if _is_missing(cell) else float(cell) for cell in cells.tolist()])
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {COLUMNS[k]!r} must hold numbers: {error}") from None


def _read(x: Any, fill: float, low: float, high: float) -> Any:
    return np.clip(np.where(np.isnan(x), fill, x), low, high)


def _as_number(cell: Any) -> float | None:
    try:
        return float(cell)
    except (TypeError, ValueError):
        return None


def _lookup(cells: Any, values: dict[Any, float], missing: float, unseen: float) -> Any:
    """Text matches text exactly. A number matches the category that spells it, and the reverse."""
    by_number = {_as_number(category): value for category, value in values.items()}
    by_number.pop(None, None)
    is_text = any(isinstance(category, str) for category in values)

    def value(cell: Any) -> float:
        if _is_missing(cell):
            return missing
        if is_text and not isinstance(cell, (int, float, np.number)):
            return values.get(cell.decode() if isinstance(cell, bytes) else str(cell), unseen)
        spelling = str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
        return values.get(spelling, by_number.get(_as_number(cell), unseen))

    return np.array([value(cell) for cell in cells.tolist()], float)
