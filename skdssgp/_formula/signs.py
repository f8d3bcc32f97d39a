"""The sign that the user's constraints require of a term's weight."""

from collections.abc import Sequence
from dataclasses import replace

from .._model.constraints import Constraints
from .._model.features import Feature, NumericFeature
from .._model.program import Program
from .graph import Graph
from .lowering import lower_term
from .monotony import possible_slopes


def weight_sign(
    program: Program, features: Sequence[Feature], constraints: Constraints
) -> int | None:
    """Return the sign that a term's weight must have: 0 if it is free, and None if none will do.

    A sum is monotone if each of its weighted terms is, so the constraint holds for any input.
    """
    columns, directions = {features[k].column for k in program.inputs}, constraints.directions
    if not constraints.allows(columns):
        return None
    slopes = set[int]()
    if not columns.isdisjoint(directions):
        slopes |= possible_slopes(lower_term(Graph(), program, features), directions)
    for column, value, sign in (turn for turn in constraints.turns if turn.column in columns):
        for side, direction in (min, sign), (max, -sign):
            # Clipped to one side of the turn, the column has a direction like any other.
            clipped = [
                replace(f, low=side(f.low, value), high=side(f.high, value))
                if isinstance(f, NumericFeature) and f.column == column
                else f
                for f in features
            ]
            slopes |= possible_slopes(lower_term(Graph(), program, clipped), {column: direction})
    return sum(slopes) if len(slopes) < 2 else None
