"""The module that `to_python` fills in. It is a string, so that it needs no source file."""

from string import Template

TEMPLATE = Template('''\
"""A model exported by skdssgp. It needs only NumPy.

Call predict(X), or for a classifier also decision_function(X) or predict_proba(X). X is a pandas,
polars or Arrow table or a list of dicts, whose columns are found by their LABELS; or an array,
sparse matrix or list of rows, with the columns in the order of COLUMNS.
"""

import datetime
import re
import warnings
from decimal import Decimal

import numpy as np

$constants


def _scores(column):
$steps


def _evaluate(X):
    """Return a column for each of the model's scores."""
    n_rows, column = _open(X)
    with np.errstate(under="ignore", over="ignore"):  # a later step clips what overflows
        return np.column_stack([np.broadcast_to(s, n_rows) for s in _scores(column)])


$functions

def _open(X):
    """Return the number of rows, and a function that gives column k as numbers or codes."""
    is_records = isinstance(X, (list, tuple)) and all(hasattr(row, "keys") for row in X)
    if is_records or hasattr(X, "columns"):
        keys = getattr(X, "column_names", None) or getattr(X, "columns", ())
        keys = list(dict.fromkeys(key for row in X for key in row) if is_records else keys)
        if len(X) == 0:
            return 0, lambda k: np.zeros(0, int)
        n_rows, keys = len(X), _keys_by_position(keys)

        def cells(k):
            if keys[k] is None:
                raise ValueError(f"X lacks the column {LABELS[k]!r}.")
            return _objects([row.get(keys[k]) for row in X]) if is_records else X[keys[k]]
    else:
        X = X.tocsc() if hasattr(X, "tocsc") else X if hasattr(X, "shape") else np.array(X, object)
        _require_width(X.shape[1:])
        n_rows = X.shape[0]

        def cells(k):
            own = X[:, [k]].toarray() if hasattr(X, "tocsc") else X[:, k]
            return _objects(own.tolist()) if np.ma.isMaskedArray(own) else np.asarray(own).ravel()

    read = {}

    def column(k):
        if k not in read:
            read[k] = (_codes if k in CATEGORIES else _numbers)(k, cells(k))
        return read[k]

    return n_rows, column


def _require_width(shape):
    if shape != (len(COLUMNS),):
        raise ValueError(f"X must be a table of {len(COLUMNS)} columns; its rows are {shape}.")


def _keys_by_position(keys):
    """Return the table's key for each of COLUMNS, or None where it has none."""
    by_label = {str(key): key for key in keys}
    is_default = keys == list(range(len(keys)))
    if NAMED:
        use_labels = not is_default or set(LABELS) <= set(by_label)
    else:
        use_labels = LABELS and all(map(str.isdigit, by_label))
    if use_labels:
        return [by_label.get(label) for label in LABELS]
    _require_width((len(keys),))
    return keys


def _objects(cells):
    return np.fromiter(cells, object, len(cells))


def _listed(cells):
    """Return the cells as Python objects. Arrays would round large integers and drop time zones."""
    if str(getattr(cells, "dtype", getattr(cells, "type", ""))).lower() in ("float32", "float"):
        return list(np.asarray(cells))
    if isinstance(cells, np.ndarray):
        return list(cells)
    return cells.to_pylist() if hasattr(cells, "to_pylist") else cells.to_list()


def _is_missing(cell):
    if isinstance(cell, (float, np.floating, Decimal, np.datetime64, np.timedelta64)):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def _numbers(k, cells):
    kind = KINDS[k]
    if kind in ("number", "boolean") and (array := np.asarray(cells)).dtype.kind in "biuf":
        return array.astype(float)
    try:
        return np.array([_number(cell, kind) for cell in _listed(cells)], float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {COLUMNS[k]!r} must hold cells of kind {kind}: {error}") from None


def _number(cell, kind):
    """Return a cell as a float. Dates and durations are seconds, dates from 1970-01-01."""
    cell = cell.decode() if isinstance(cell, bytes) else cell
    text = cell.strip() if isinstance(cell, str) else None
    if _is_missing(cell) or text in (*MISSING_TEXTS, "NaT"):
        return np.nan
    if kind in ("number", "boolean"):
        if isinstance(cell, (np.datetime64, np.timedelta64)):
            raise TypeError(f"it has {cell!r}")
        words = BOOLEAN_WORDS if kind == "boolean" else {"true": 1, "false": 0}
        return float(words.get(text and text.lower(), cell))
    if kind == "duration":
        return _duration(cell)
    if isinstance(cell, np.datetime64):
        cell = cell.astype("M8[us]").item()
    if not re.match("[0-9]{4}-[0-9]{2}-[0-9]{2}", str(cell).strip()):
        raise ValueError(f"it has {cell!r}")
    time = datetime.datetime.fromisoformat(str(cell).strip())
    if bool(time.tzinfo) != (kind == "zoned"):
        raise ValueError(f"{cell} has {'a' if time.tzinfo else 'no'} time zone")
    epoch = datetime.datetime(1970, 1, 1, tzinfo=time.tzinfo and datetime.timezone.utc)
    return (time - epoch).total_seconds()


def _duration(cell):
    if isinstance(cell, np.timedelta64):
        return cell / np.timedelta64(1, "s")
    if type(cell).__name__ == "MonthDayNano":
        return ((30 * cell.months + cell.days) * 86400 * 10**9 + cell.nanoseconds) / 10**9
    if not (match := re.fullmatch(DURATION_PATTERN, str(cell).strip())):
        raise ValueError(f"it has {cell!r}")
    days, sign, hours, minutes, seconds, fraction = (part or "0" for part in match.groups())
    clock = (int(hours) * 60 + int(minutes)) * 60 + Decimal(f"{seconds}.{fraction}")
    return float(int(days) * 86400 + (-clock if sign == "-" else clock))


def _codes(k, cells):
    """Return each cell's index among the categories: -1 if it is unseen, and -2 if missing."""
    cells, known = _listed(cells), CATEGORIES[k]
    codes = np.array([_code(cell, **known) for cell in cells], int)
    for place in np.flatnonzero(codes == -3):
        raise ValueError(
            f"Column {COLUMNS[k]!r} has {cells[place]!r}, which could be more than one category."
        )
    if np.count_nonzero(codes == -1) > np.count_nonzero(codes >= 0):
        warnings.warn(
            f"Column {COLUMNS[k]!r} has mostly unseen categories, where the model "
            f"knows such as {EXAMPLES[k]!r}.",
            stacklevel=6,
        )
    return codes


def _code(cell, texts, caseless, booleans, numbers, fractions, float_limits):
    if _is_missing(cell):
        return -2
    if isinstance(cell, (bool, np.bool_)):
        return booleans[bool(cell)]
    is_number = isinstance(cell, (int, float, np.integer, np.floating, Decimal))
    if not is_number or isinstance(cell, np.timedelta64) or abs(cell) == np.inf:
        text = cell.decode() if isinstance(cell, bytes) else str(cell)
        bare = text.strip(" ")
        code = texts.get(text, texts.get(bare, caseless.get(bare.lower(), -1)))
        if code != -1 or not re.fullmatch(NUMBER_PATTERN, text):
            return code
        cell = float(text) if "e" in text.lower() else Decimal(text)
    if isinstance(cell, (int, np.integer, Decimal)) and cell == int(cell):
        return numbers.get(int(cell), -1)
    if abs(float(cell)) >= float_limits[not isinstance(cell, np.float32)]:
        return -3
    rounded = float(np.float32(cell)) if abs(cell) < 2**24 else None
    return numbers.get(float(cell), fractions.get(rounded, -1))


def _unless_refused(faults, score):
    if np.any(faults):
        raise ValueError(REFUSAL)
    return score


def _read(x, fill, low, high):
    return np.clip(np.where(np.isnan(x), fill, x), low, high)
''')

CLASSIFIER = '''\
def decision_function(X):
    """Return the logit of the second class, or with more than two classes a score for each."""
    scores = _evaluate(X)
    return scores[:, 0] if len(CLASSES) == 2 else scores


def predict_proba(X):
    """Return the probability of each of CLASSES."""
    scores = decision_function(X)
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    with np.errstate(under="ignore"):
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


def predict(X):
    """Return the most probable of CLASSES; of two, the second if the score is above THRESHOLD."""
    scores = decision_function(X)
    return CLASSES[(scores > THRESHOLD).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]
'''

REGRESSOR = '''\
def predict(X):
    """Return the predicted value of each row."""
    return _evaluate(X)[:, 0]
'''
