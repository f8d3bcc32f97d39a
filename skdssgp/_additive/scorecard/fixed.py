"""The bins that a user gives for some columns of a card."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import numpy as np

from ..._data import Source
from ..._data.cells import from_objects
from ..._data.columns import learn_column
from ..._data.encoding import encode
from ..._data.matching import column_index
from ..._model.bins import Bins, Edge, Groups, Intervals
from ..._model.categories import UNSEEN, number_in, spelling
from ..._model.features import CategoryFeature, Column, Feature
from ..._model.model import Model
from ..._utils.validation import is_list
from ..._utils.warnings import listing, warn


def check_bins(bins: Any) -> None:
    """Raise unless the parameter ``bins`` is None, or has a list for each of some columns."""
    if bins is None:
        return
    if not isinstance(bins, Mapping) or not all(
        is_list(given) and len(given) for given in bins.values()
    ):
        raise ValueError(
            "bins must be a dict with a list of edges or of groups for each of some columns, such "
            f"as {{'age': [30, 50], 'home': [['own'], ['rent', 'other']]}}; got {bins!r:.200}."
        )


def _intervals(k: int, column: Column, given: Sequence[Any], codes: Sequence[float]) -> Intervals:
    """Return the intervals between some edges, and one for each special code."""
    subject = f"The bins of {column.name!r}"
    if any(map(is_list, given)):
        raise ValueError(f"{subject} must be edges, since it does not hold categories.")
    try:
        values = encode(column, from_objects(list(given))).tolist()
    except (TypeError, ValueError):
        values = [math.nan]
    if any(map(math.isnan, values)) or any(a >= b for a, b in pairwise(values)):
        raise ValueError(f"{subject} must be ascending values of the column; got {given!r:.200}.")
    # The first and the last interval are open anyway.
    edges = {Edge(value) for value in values if math.isfinite(value)}
    return Intervals(k, tuple(sorted(edges.union(*map(Edge.around, codes)))))


def _with_categories(model: Model, k: int, column: Column) -> Model:
    """Return the model that knows more categories of a column, and takes them as unseen ones."""
    old_codes = [model.columns[k].index.code(label) for label in column.categories or ()]

    def extended(feature: Feature) -> Feature:
        if not isinstance(feature, CategoryFeature) or feature.column != k:
            return feature
        values = tuple(feature.values[code] if code >= 0 else feature.unseen for code in old_codes)
        shares = feature.shares
        if shares:  # of which the last two are those of missing and unseen cells
            shares = tuple(shares[code] if code >= 0 else 0.0 for code in old_codes) + shares[-2:]
        return replace(feature, values=values, shares=shares)

    functions = tuple(
        replace(function, features=tuple(map(extended, function.features)))
        for function in model.functions
    )
    columns = (*model.columns[:k], column, *model.columns[k + 1 :])
    return replace(model, columns=columns, functions=functions)


def _column_with(labels: Sequence[Any], column: Column, source: Source, k: int) -> Column:
    """Return a column that has the categories of its rows, and some labels however rare."""
    if column.order:
        return column
    named = {spelling(label) for label in labels}
    learnt = learn_column(column.name, source.cells(k, exact=True), declared=True, named=named)
    known = {*(column.categories or ()), *(learnt.column.categories or ())}
    column = replace(column, categories=tuple(sorted(known)))
    if absent := [label for label in labels if column.index.code(label) == UNSEEN]:
        warn(
            f"bins name {listing(absent)}, which column {column.name!r} does not have in training."
        )
        if column.is_text:
            known.update(map(spelling, absent))
        else:
            known.update(float(n) for n in map(number_in, absent) if n is not None)
    return replace(column, categories=tuple(sorted(known)))


def _groups(k: int, column: Column, groups: Sequence[Sequence[Any]]) -> Groups:
    subject = f"The bins of {column.name!r}"
    codes = [[column.index.code(label) for label in group] for group in groups]
    listed = list(chain(*codes))
    if not all(codes) or min(listed) < 0:
        raise ValueError(f"{subject} must be groups of its categories; got {groups!r:.200}.")
    if len(set(listed)) < len(listed):
        raise ValueError(f"{subject} have a category more than once.")
    if column.order:
        ranks = column.ranks(np.arange(len(column.order), dtype=float))
        codes = [sorted(group, key=ranks.item) for group in codes]
        codes.sort(key=lambda group: ranks[group[0]])
        if tuple(chain(*codes)) != column.order:
            raise ValueError(
                f"{subject} must divide all its categories into runs, since they have an order."
            )
    return Groups(k, tuple(map(tuple, codes)), len(column.categories or ()), bool(column.order))


def fixed_bins(bins: Any, model: Model, source: Source) -> tuple[Model, dict[int, Bins]]:
    """Return the model with all the categories that the parameter ``bins`` needs, and the bins."""
    fixed = dict[int, Bins]()
    for key, given in (bins or {}).items():
        k = column_index("bins", key, model.columns, model.naming)
        if model.columns[k].categories is None:
            fixed[k] = _intervals(k, model.columns[k], list(given), model.constraints.codes_of(k))
            continue
        groups = [list(group) if is_list(group) else [group] for group in given]
        column = _column_with(list(chain(*groups)), model.columns[k], source, k)
        model = _with_categories(model, k, column)
        fixed[k] = _groups(k, column, groups)
    return model, fixed
