"""Learning a column's categories, and coding cells against a learnt column."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._model.features import Column
from .._utils.typing import Floats
from .cells import Cells, Text, spelling
from .table import category_codes

MAX_CATEGORIES = 10_000
_FEW_CATEGORIES = 100
_LOOKS_NUMERIC = re.compile(r"\s*[-+(]?[$€£]?\s?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?\s?[%$€£)]?\s*")


def _frequent(values: NDArray[Any], counts: NDArray[np.intp]) -> tuple[Any, ...]:
    """Return the sorted values to keep as categories. Among many, those seen once are dropped."""
    order = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
    least = 1 if np.count_nonzero(counts) <= _FEW_CATEGORIES else 2
    return tuple(values[np.sort(order[counts[order] >= least])].tolist())


def learn_column(name: str, cells: Cells, declared: bool) -> Column:
    """Return the description of a column; ``declared`` if the user listed it as categorical."""
    if not isinstance(cells, Text):
        if not declared:
            return Column(name)
        values, counts = np.unique(cells[~np.isnan(cells)] + 0.0, return_counts=True)
        if len(values) and np.abs(values).max() > 2**53:
            raise ValueError(
                f"Column {name!r} has infinite codes, or ones too large to tell apart as floats. "
                "Turn it into text."
            )
        return Column(name, _frequent(values, counts))
    counts = np.bincount(cells.codes + 1, minlength=len(cells.values) + 1)[1:]
    order = sorted(range(len(counts)), key=cells.values.__getitem__)
    categories = _frequent(np.array(cells.values, object)[order], counts[order])
    if not declared and not _warn_if_numbers(name, cells.values, counts):
        remedy = "Clean the column, or list it in categorical_features if that is right."
        warn_if_near_duplicates(f"Column {name!r} has categories", categories, remedy)
    return Column(name, categories)


def _warn_if_numbers(name: str, values: list[str], counts: NDArray[np.intp]) -> bool:
    numeric = np.array([bool(_LOOKS_NUMERIC.fullmatch(value)) for value in values])
    if numeric.mean() < 0.8 and counts[numeric].sum() <= counts.sum() / 2:
        return False
    odd = [value for value in values if _number(value) is None][:3]
    warnings.warn(
        f"Column {name!r} is text that looks like numbers, such as {(odd or values[:3])!r:.80}, "
        f"and its {len(values)} values are treated as categories. Convert it to numbers, with NaN "
        "for missing values, or list it in categorical_features if it holds codes.",
        stacklevel=2,
    )
    return True


def _normalised(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().rstrip(".").casefold()


def warn_if_near_duplicates(subject: str, texts: Sequence[str], remedy: str) -> None:
    spellings = Counter(map(_normalised, texts))
    if duplicates := [text for text in texts if spellings[_normalised(text)] > 1]:
        warnings.warn(
            f"{subject} that differ only in case, spaces, a full stop or Unicode form, such as "
            f"{sorted(duplicates, key=_normalised)[:2]!a:.80}. They are kept apart. {remedy}",
            stacklevel=2,
        )


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def encode(column: Column, cells: Cells) -> Floats:
    """Return the cells as numbers, or as category codes, according to a fitted column."""
    categories: Any = column.categories
    if column.is_text:
        if isinstance(cells, Text):
            return _text_codes(column.name, categories, cells)
        # A CSV reader makes numbers of a text column whose chunk happens to hold only digits.
        spelt = {_number(text): code for code, text in enumerate(categories)}
        exact = {text: code for code, text in enumerate(categories)}
        values, codes = np.unique(cells, return_inverse=True)
        found = [exact.get(spelling(v), spelt.get(v, -1)) for v in values.tolist()]
        return np.where(np.isnan(cells), np.nan, np.array(found)[codes])
    if isinstance(cells, Text):
        numbers = [_number(text) for text in cells.values]
        if categories is None and None in numbers:
            raise ValueError(
                f"Column {column.name!r} held numbers in training, but has the text "
                f"{cells.values[numbers.index(None)]!r:.80}. Convert it to numbers, with NaN for "
                "missing values."
            )
        cells = np.array([*(np.inf if n is None else n for n in numbers), np.nan])[cells.codes]
    return cells if categories is None else category_codes(cells, np.array(categories, float))


def _text_codes(name: str, categories: tuple[str, ...], cells: Text) -> Floats:
    places = {text: code for code, text in enumerate(categories)}
    codes = [places.get(text, -1) for text in cells.values]
    if -1 in codes:
        known = {_normalised(text): text for text in categories}
        near = (t for t in cells.values if t not in places and _normalised(t) in known)
        if (text := next(near, None)) is not None:
            warnings.warn(
                f"Column {name!r} has {text!r:.80}, which counts as an unseen category although "
                f"the model knows {known[_normalised(text)]!r:.80}. Clean it as in training.",
                stacklevel=2,
            )
    return np.array([*codes, np.nan])[cells.codes]
