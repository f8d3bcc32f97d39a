"""What the constraints on a column ask of the points of its bins."""

import numpy as np

from ..._model.bins import Bins, Intervals
from ..._model.card import Card
from ..._model.model import Model
from ..._utils.typing import Floats, Indices, Mask


def are_extra(bins: Bins) -> Mask:
    """Return for each bin whether it is for missing cells or, among groups, other categories."""
    n_extra = 1 if isinstance(bins, Intervals) else 2
    return np.arange(len(bins)) >= len(bins) - n_extra


def are_ordinary(bins: Bins, model: Model) -> Mask:
    """Return for each bin whether it is an interval or a group, and not a special code's."""
    result = ~are_extra(bins)
    result[bins.places(np.array(model.constraints.codes_of(bins.column), float))] = False
    return result


def step_signs(bins: Bins, places: Indices, model: Model) -> Floats:
    """Return the sign that the score's step must have from each of some bins to the next, or 0."""
    k = bins.column
    constraints = model.constraints
    for column, value, sign in constraints.turns:
        if column == k:
            order = model.columns[k].order
            (turn,) = bins.places(np.array([order[int(value)] if order else value], float))
            return np.where(places[1:] <= turn, sign, -sign).astype(float)
    return np.full(max(len(places) - 1, 0), constraints.directions.get(k, 0), float)


def _has_shape(risks: Floats, k: int, model: Model) -> bool:
    """Return whether some risks, from the lowest bin up, go as a column's constraint says."""
    steps = np.sign(np.diff(risks))
    steps = steps[steps != 0]
    for column, _, sign in model.constraints.turns:
        if column == k:  # the bin that holds the turn need not have the greatest mean
            return bool((np.diff(sign * steps) <= 0).all())
    return bool((steps * model.constraints.directions.get(k, 0) >= 0).all())


def broken_shapes(card: Card, counts: Floats, model: Model) -> set[int]:
    """Return the columns whose points go against their constraint, in the bins that have rows."""
    broken = set()
    for (bins, points), bin_counts in zip(
        card.characteristics, card.by_column(counts), strict=True
    ):
        risks = card.slope * np.array(points)[are_ordinary(bins, model) & (bin_counts > 0)]
        if not _has_shape(risks, bins.column, model):
            broken.add(bins.column)
    return broken
