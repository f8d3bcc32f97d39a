"""Reading the parameters that constrain a sum of terms, and its given terms."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._data import Table
from .._data.matching import column_index
from .._formula.terms.parsing import ParsedTerm
from .._formula.terms.templates import UserOperator
from .._model.constraints import TURN_NAMES, Constraints, Turn
from .._model.features import Column
from .._model.model import Model
from .._utils.validation import check_number, is_list

MAX_GIVEN_TERMS = 2000
# The most columns in a term, for each named value of ``interaction_cst``.
_MAX_COLUMNS = {"no_interactions": 1, "pairwise": 2}
_TURN_SIGNS = {word: sign for sign, word in TURN_NAMES.items()}


def parse_terms(
    terms: Any, name: str = "terms", operators: Sequence[UserOperator] = ()
) -> list[ParsedTerm]:
    """Return the parsed entries of a parameter that lists terms, which may call ``operators``."""
    if terms is None:
        return []
    if not is_list(terms) or not all(isinstance(text, str) for text in terms):
        raise ValueError(
            f"{name} must be a list of texts, such as ['age > 40']; got {terms!r:.200}."
        )
    if len(terms) > MAX_GIVEN_TERMS:
        raise ValueError(f"{name} has {len(terms)} entries, and the limit is {MAX_GIVEN_TERMS}.")
    return [ParsedTerm(str(text), f"{name}[{k}]", operators) for k, text in enumerate(terms)]


def _by_column(monotonic_cst: Any, table: Table) -> dict[int, Any]:
    """Return the entries of ``monotonic_cst`` by the index of their column."""
    if monotonic_cst is None:
        return {}
    if isinstance(monotonic_cst, str):
        if monotonic_cst != "auto":
            raise ValueError(
                f"monotonic_cst must be 'auto', a dict or an array; got {monotonic_cst!r:.80}."
            )
        return {k: "auto" for k, column in enumerate(table.columns) if column.has_order}
    if hasattr(monotonic_cst, "keys"):
        return {
            column_index("monotonic_cst", key, table.columns, table.naming): value
            for key, value in dict(monotonic_cst).items()
        }
    if not is_list(monotonic_cst):
        raise ValueError(f"monotonic_cst must be a dict or an array; got {monotonic_cst!r:.80}.")
    if len(monotonic_cst) != len(table.columns):
        raise ValueError(
            f"monotonic_cst has {len(monotonic_cst)} entries, but X has {len(table.columns)} "
            "columns."
        )
    return dict(enumerate(monotonic_cst))


def _check_order(column: Column) -> None:
    if not column.has_order:
        raise ValueError(
            f"monotonic_cst constrains {column.name!r}, a categorical column, which has no order. "
            "Give it an ordered type, or code it as numbers."
        )


def _turning_point(subject: str, value: Any, column: Column) -> float:
    """Return a number, or the place of a category in its column's order."""
    _check_order(column)
    if not column.order:
        check_number(subject, value, -math.inf, math.inf, strict=True)
        return float(value)
    code = column.index.code(value)
    if code < 0:
        raise ValueError(f"{subject} must be one of its categories; got {value!r:.80}.")
    return float(column.order.index(code))


def _turn(k: int, value: Any, column: Column) -> Turn:
    match list(value):
        case [str(word), point] if word in _TURN_SIGNS:
            subject = f"The {word} of {column.name!r} in monotonic_cst"
            return Turn(k, _turning_point(subject, point, column), _TURN_SIGNS[word])
    raise ValueError(
        f"A turn in monotonic_cst must be ('peak', x) or ('valley', x); "
        f"got {value!r:.80} for {column.name!r}."
    )


def read_shapes(monotonic_cst: Any, table: Table) -> tuple[dict[int, int], list[Turn], list[int]]:
    """Return the directions in ``monotonic_cst``, its turns, and the columns that are "auto"."""
    directions: dict[int, Any] = {}
    turns = []
    automatic = []
    for k, value in _by_column(monotonic_cst, table).items():
        column = table.columns[k]
        if is_list(value):
            turns.append(_turn(k, value, column))
        elif isinstance(value, str) and value == "auto":
            _check_order(column)
            automatic.append(k)
        elif not isinstance(value, int | float | np.number) or value not in (-1, 0, 1):
            raise ValueError(
                f"monotonic_cst must be -1, 0 or 1; got {value!r:.80} for {column.name!r}."
            )
        elif value != 0:
            _check_order(column)
            directions[k] = value
    return directions, turns, automatic


def read_interactions(interaction_cst: Any, table: Table) -> Constraints:
    """Return the constraints that ``interaction_cst`` puts on a table's columns."""
    if interaction_cst is None:
        return Constraints()
    if isinstance(interaction_cst, str) and interaction_cst in _MAX_COLUMNS:
        return Constraints(max_columns=_MAX_COLUMNS[interaction_cst])
    if not is_list(interaction_cst) or not all(map(is_list, interaction_cst)):
        raise ValueError(
            "interaction_cst must be 'no_interactions', 'pairwise' or a list of lists of columns; "
            f"got {interaction_cst!r:.200}."
        )
    groups = []
    for keys in interaction_cst:
        group = {column_index("interaction_cst", key, table.columns, table.naming) for key in keys}
        groups.append(tuple(sorted(group)))
    return Constraints(groups=tuple(groups))


def shapes_by_name(model: Model) -> dict[str, Any]:
    """Return the attribute ``monotonic_cst_``."""
    constraints = model.constraints.mirrored() if model.event == 0 else model.constraints
    shapes: dict[int, Any] = constraints.shapes
    for k, value, sign in constraints.turns:
        if model.columns[k].order:
            shapes[k] = TURN_NAMES[sign], model.columns[k].at_rank(value)
    return {model.columns[k].name: shape for k, shape in shapes.items()}
