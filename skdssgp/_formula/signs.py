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
    directions: Mapping[int, int],
    orders: Mapping[int, Sequence[int]],
) -> Set[int]:
    """Return the `possible_slopes` of a term, where some columns move through ``orders`` of codes.

    A table that rises or falls along such an order stands in as a number that does so too.
    """
    stand_ins = dict(features)
    moves = dict(directions)
    for place, f in features.items():
        if isinstance(f, CategoryFeature) and f.column in directions:
            values = f.lookup[list(orders[f.column])]
            steps = set(np.sign(np.diff(values)).tolist()) - {0}
            # A neutral category may be on either side of any threshold.
            if len(steps) > 1 or (f.shares and not values.all()):
                return {-1, 1}
            # No real column has a negative index.
            column = -1 - place
            stand_ins[place] = NumericFeature(
                column, values[0], values.min(), values.max(), 0.0, 1.0
            )
            if steps:
                moves[column] = int(steps.pop()) * directions[f.column]
    renumbered = program.renumbered({place: k for k, place in enumerate(stand_ins)})
    return possible_slopes(lower_term(Graph(), renumbered, [*stand_ins.values()]), moves)


def weight_sign(
    program: Program, features: Sequence[Feature], constraints: Constraints
) -> int | None:
    """Return the sign that a term's weight must have: 0 if it is free, and None if none will do.

    A sum is monotone if each of its weighted terms is, so the constraint holds for any input.
    """
    read = {k: features[k] for k in program.inputs}
    columns = {f.column for f in read.values()}
    orders = dict(constraints.orders)
    if not constraints.allows(columns):
        return None
    slopes = set[int]()
    # One at a time: while one column moves, another's cell may be missing or unseen.
    for column, direction in constraints.directions.items():
        if column in columns:
            slopes |= _slopes(program, read, {column: direction}, orders)
    for column, value, sign in (turn for turn in constraints.turns if turn.column in columns):
        order = orders.get(column, ())
        place = int(value)
        for side, direction, codes in (min, sign, order[: place + 1]), (max, -sign, order[place:]):
            # Clipped to one side of the turn, the column has a direction like any other.
            clipped = {
                k: replace(f, low=side(f.low, value), high=side(f.high, value))
                if isinstance(f, NumericFeature) and f.column == column
                else f
                for k, f in read.items()
            }
            slopes |= _slopes(program, clipped, {column: direction}, {column: codes})
    return sum(slopes) if len(slopes) < 2 else None
