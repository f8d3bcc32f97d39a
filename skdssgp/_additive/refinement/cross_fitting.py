"""Refining a formula that reads cross-fitted categories.

In the model's own features, such a category's value has seen the targets of its rows. So the terms
on it fit those rows too well, and must not be judged on them. ``searched`` is the problem as the
search read it, with values from other folds.
"""

from dataclasses import replace

import numpy as np

from ..._glm.splitting import Splitter
from ..._model.features import CategoryFeature, Feature
from ..._training.preprocessing.problem import Problem
from ..._training.preprocessing.target_encoding import N_FOLDS, CrossFittedTable
from ..._utils.typing import Mask
from .formula import WeightedTerms

# Values that were learnt from this share of each kind of row may be judged on the whole table.
_SMALL_SHARE = 0.25


def first_fold(searched: Problem) -> Mask:
    """Return which rows to hold out: those that `without_first_fold` has not seen."""
    if isinstance(searched.table, CrossFittedTable):
        return searched.table.folds == 0
    return Splitter(searched.strata, searched.groups).folds(N_FOLDS) == 0


def without_first_fold(formula: WeightedTerms, searched: Problem) -> WeightedTerms:
    """Return the formula with the values that its categories have without the first fold."""

    def unseen(final: Feature, by_fold: Feature) -> Feature:
        if isinstance(final, CategoryFeature) and isinstance(by_fold, CategoryFeature):
            return replace(final, values=by_fold.values[: len(final.values)])
        return final

    return formula._replace(features=tuple(map(unseen, formula.features, searched.features)))


def has_seen_targets(formula: WeightedTerms, searched: Problem) -> Mask:
    """Return for each program whether it reads a cross-fitted feature, and would be overrated."""
    # A classifier's values come from all the rows, and a regressor's from the sample.
    expansion = searched.table.expansion
    is_regression = searched.y.dtype.kind == "f"
    if is_regression and expansion is not None and expansion.min() * _SMALL_SHARE > 1:
        return np.zeros(len(formula.programs), bool)
    pairs = enumerate(zip(searched.features, searched.model_features, strict=True))
    places = {k for k, (by_fold, final) in pairs if by_fold != final}
    return np.array([not places.isdisjoint(p.inputs) for p in formula.programs], bool)
