"""Making a `Table` of the user's data, to learn from or to predict on."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._model.features import Column
from .._utils.typing import Indices
from .categories import encode, learn_column
from .sources import Source
from .table import Table


def declared_categorical(source: Source, categorical_features: Any) -> set[int]:
    """Return the columns in ``categorical_features``, and those of categorical dtype."""
    width = len(source.names)
    declared = {k for k in range(width) if source.has_category_type(k)}
    if categorical_features is None:
        return declared
    if isinstance(categorical_features, str) or not isinstance(categorical_features, Iterable):
        raise ValueError(
            "categorical_features must be None or a list of column names, indices or booleans; "
            f"got {categorical_features!r}."
        )
    given = list(categorical_features)
    if given and all(isinstance(item, bool | np.bool_) for item in given):
        if len(given) != width:
            raise ValueError(f"categorical_features has {len(given)} flags for {width} columns.")
        return declared | set(np.flatnonzero(given).tolist())
    for item in given:
        if isinstance(item, str) and source.named and item in source.names:
            declared.add(source.names.index(item))
        elif isinstance(item, int | np.integer) and -width <= item < width:
            declared.add(int(item) % width)
        else:
            raise ValueError(f"categorical_features has {item!r}, which is not a column of X.")
    return declared


def read_training_table(
    source: Source, categorical_features: Any, rows: Indices | None = None
) -> Table:
    """Return the table for a fit, with its columns learnt from the given ``rows`` alone."""
    declared = declared_categorical(source, categorical_features)
    if source.is_numeric_matrix:
        columns = [Column(name, boolean=source.is_boolean(0)) for name in source.names]
        uncoded = {}
        for k in sorted(declared):
            cells: Any = source.cells(k, rows)
            columns[k] = learn_column(source.names[k], cells, True)
            if not np.array_equal(encode(columns[k], cells), cells, equal_nan=True):
                uncoded[k] = np.array(columns[k].categories, float)
        return Table(source.data, tuple(columns), source.named, rows, uncoded=uncoded)
    matrix, columns = np.empty((source.n_rows, len(source.names))), []
    for k, name in enumerate(source.names):
        own = source.cells(k, rows)
        columns.append(
            replace(learn_column(name, own, k in declared), boolean=source.is_boolean(k))
        )
        matrix[slice(None) if rows is None else rows, k] = encode(columns[k], own)
    return Table(matrix, tuple(columns), source.named, rows)


def check_columns(source: Source, names: Sequence[str], named: bool, estimator: str) -> None:
    """Raise if the columns are not those of the fit, in the words of scikit-learn's errors."""
    if named and source.named and source.names != tuple(names):
        message = "The feature names should match those that were passed during fit.\n"
        unseen, absent = set(source.names) - set(names), set(names) - set(source.names)
        for heading, some in (
            ("unseen at fit time", unseen),
            ("seen at fit time, yet now missing", absent),
        ):
            if some:
                message += f"Feature names {heading}:\n"
                message += "".join(f"- {name}\n" for name in sorted(some)[:10])
        if not unseen and not absent:
            found, wanted = next(p for p in zip(source.names, names, strict=False) if p[0] != p[1])
            message += "Feature names must be in the same order as they were in fit.\n"
            message += f"Found {found!r} where {wanted!r} was.\n"
        raise ValueError(message + "Pass X[list(model.feature_names_in_)].")
    if len(source.names) != len(names):
        raise ValueError(
            f"X has {len(source.names)} features, but {estimator} is expecting {len(names)} "
            "features as input."
        )
    if named != source.named:
        has, was = ("does not have valid", "with") if named else ("has", "without")
        warnings.warn(
            f"X {has} feature names, but {estimator} was fitted {was} feature names", stacklevel=2
        )


def read_table(source: Source, columns: tuple[Column, ...], used: Sequence[int]) -> Table:
    """Return a table for a fitted model, on which only the ``used`` columns may be read."""
    categorical = {k: own for k in used if (own := columns[k].categories) is not None}
    if source.is_numeric_matrix and not any(columns[k].is_text for k in categorical):
        uncoded = {k: np.array(own, float) for k, own in categorical.items()}
        return Table(source.data, columns, source.named, uncoded=uncoded)
    matrix = np.empty((source.n_rows, len(used)), order="F")
    places = np.zeros(len(columns), np.int64)
    for place, k in enumerate(used):
        matrix[:, place], places[k] = encode(columns[k], source.cells(k)), place
    return Table(matrix, columns, source.named, places=places)
