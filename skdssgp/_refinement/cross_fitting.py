"""Refining a formula that reads cross-fitted categories.

In the model's own features, such a category's value has seen the targets of its rows. So the terms
on it fit those rows too well, and must not be judged on them. ``searched`` is the problem as the
search read it, with values from other folds.
"""

from dataclasses import replace

import numpy as np

from .._data import Table
from .._glm.splitting import Splitter
from .._model.features import CategoryFeature, Feature
from .._preprocessing.problem import Problem
from .._preprocessing.target_encoding import N_FOLDS, CrossFittedTable
from .._training.sums import packed_programs
from .._utils.typing import Floats, Mask
from .effects import n_slots
from .formula import Formula
from .sample import Sample


def first_fold(searched: Problem) -> Mask:
    """Return which rows to hold out: those that `without_first_fold` has not seen."""
    if isinstance(searched.table, CrossFittedTable):
        return searched.table.folds == 0
    return Splitter(searched.strata, searched.groups).folds(N_FOLDS) == 0


def without_first_fold(formula: Formula, searched: Problem) -> Formula:
    """Return the formula with the values that its categories have without the first fold."""

    def unseen(final: Feature, by_fold: Feature) -> Feature:
        if isinstance(final, CategoryFeature) and isinstance(by_fold, CategoryFeature):
            return replace(final, values=by_fold.values[: len(final.values)])
        return final

    return formula._replace(features=tuple(map(unseen, formula.features, searched.features)))


def reads_cross_fitted(formula: Formula, searched: Problem) -> Mask:
    """Return for each program whether it reads a cross-fitted feature."""
    pairs = enumerate(zip(searched.features, searched.model_features, strict=True))
    places = {k for k, (by_fold, final) in pairs if by_fold != final}
    return np.array([not places.isdisjoint(p.inputs) for p in formula.programs], bool)


def replaced_values(formula: Formula, searched: Problem, sample: Sample, column: int) -> Floats:
    """Return by output and slot what the terms on one cross-fitted column add to the score.

    Those shrink a category by a fixed prior, and lump or omit many. An effect does better.
    """
    table, weights = searched.table, formula.weights[:, 1:]
    codes = np.append(np.arange(-1.0, n_slots(table.columns[column]) - 2), np.nan)
    is_alone = [
        {formula.features[k].column for k in p.inputs} == {column} for p in formula.programs
    ]
    places = np.flatnonzero(reads_cross_fitted(formula, searched) & np.array(is_alone, bool))
    if not len(places):
        return np.zeros((len(weights), len(codes), 1, 1))
    slots = Table(
        codes[:, None], table.columns, table.naming, places=np.zeros(len(table.columns), int)
    )
    packed = packed_programs(formula.on(searched), [formula.programs[k] for k in places])
    values = weights[:, places] @ packed.outputs(slots)
    shares = np.bincount(sample.locator.slots(column), sample.rows.weights, len(codes))
    values -= np.average(values, axis=1, weights=shares)[:, None]
    # Categories that the model does not know keep their score.
    values[:, 0] = 0
    return values[:, :, None, None]
