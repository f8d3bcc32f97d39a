"""The sign that the user's constraints require of a term's weight."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace

import numpy as np

from .._model.constraints import Constraints
from .._model.features import CategoryFeature, Feature, NumericFeature
from .._model.program import Program
from .graph import Graph
from .lowering import lower_term
from .monotony import possible_slopes


def _slopes(
    program: Program,
    features: Mapping[int, Feature],
    column: int,
    direction: int,
    order: Sequence[int],
) -> Set[int]:
    """Return the `possible_slopes` of a term while one column moves in a direction.

    A categorical column moves through the codes in ``order``. A table that rises or falls along
    them is replaced by a numeric column that does so too.
    """
    stand_ins = dict(features)
    directions = {column: direction}
    for place, feature in features.items():
        if isinstance(feature, CategoryFeature) and feature.column == column:
            values = feature.lookup[list(order)]
            steps = set(np.sign(np.diff(values)).tolist()) - {0}
            # A neutral category may be on either side of any threshold.
            if len(steps) > 1 or (feature.shares and not values.all()):
                return {-1, 1}
            # No real column has a negative index.
            stand_in = NumericFeature.unscaled(column=-1 - place, fill=values[0])
            stand_ins[place] = replace(stand_in, low=values.min(), high=values.max())
            if steps:
                directions[stand_in.column] = int(steps.pop()) * direction
    renumbered = program.renumbered({place: k for k, place in enumerate(stand_ins)})
    return possible_slopes(lower_term(Graph(), renumbered, [*stand_ins.values()]), directions)


def weight_sign(
    program: Program, features: Sequence[Feature], constraints: Constraints
) -> int | None:
    """Return the sign that a term's weight must have: 0 if it is free, and None if none will do.

    A sum is monotone if each of its weighted terms is, so the constraint holds for any input.
    """
    read = {k: features[k] for k in program.inputs}
    columns = {feature.column for feature in read.values()}
    orders = dict(constraints.orders)
    if not constraints.allows(columns):
        return None
    slopes = set[int]()
    # One at a time: while one column moves, another's cell may be missing or unseen.
    for column, direction in constraints.directions.items():
        if column in columns:
            slopes |= _slopes(program, read, column, direction, order=orders.get(column, ()))
    for column, turn, sign in constraints.turns:
        if column not in columns:
            continue
        order = orders.get(column, ())
        below = min, sign, order[: int(turn) + 1]
        above = max, -sign, order[int(turn) :]
        for clip, direction, codes in below, above:
            # Clipped to one side of the turn, the column has a direction like any other.
            clipped = dict(read)
            for k, feature in read.items():
                if isinstance(feature, NumericFeature) and feature.column == column:
                    low, high = clip(feature.low, turn), clip(feature.high, turn)
                    clipped[k] = replace(feature, low=low, high=high)
            slopes |= _slopes(program, clipped, column, direction, order=codes)
    return sum(slopes) if len(slopes) < 2 else None
