"""Reading the parameters that constrain a sum of terms, and its given terms."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._data import Table
from .._data.matching import column_index
from .._formula.terms.parsing import ParsedTerm
from .._formula.terms.templates import UserOperator
from .._model.constraints import TURN_NAMES, Constraints, Turn, orders_of
from .._model.features import Column
from .._model.model import Model
from .._utils.validation import check_number, is_list

MAX_GIVEN_TERMS = 2000
_MAX_COLUMNS = {"no_interactions": 1, "pairwise": 2}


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
    if hasattr(monotonic_cst, "keys"):
        pairs = dict(monotonic_cst).items()
        return {
            column_index("monotonic_cst", key, table.columns, table.naming): value
            for key, value in pairs
        }
    if not is_list(monotonic_cst):
        raise ValueError(f"monotonic_cst must be a dict or an array; got {monotonic_cst!r:.80}.")
    if len(given := dict(enumerate(monotonic_cst))) != len(table.columns):
        raise ValueError(
            f"monotonic_cst has {len(given)} entries, but X has {len(table.columns)} columns."
        )
    return given


def _check_order(column: Column) -> None:
    if not column.has_order:
        raise ValueError(
            f"monotonic_cst constrains {column.name!r}, a categorical column, which has no order. "
            "Give it an ordered type, or code it as numbers."
        )


def _directions(monotonic_cst: Any, table: Table) -> dict[int, int]:
    for k, value in (given := _by_column(monotonic_cst, table)).items():
        name = table.columns[k].name
        if not isinstance(value, int | float | np.number) or value not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst must be -1, 0 or 1; got {value!r:.80} for {name!r}.")
        if value:
            _check_order(table.columns[k])
    return given


def _turning_point(subject: str, value: Any, column: Column) -> float:
    """Return a number, or the place of a category in its column's order."""
    _check_order(column)
    if not column.order:
        check_number(subject, value, -math.inf, math.inf, strict=True)
        return float(value)
    if (code := column.index.code(value)) < 0:
        raise ValueError(f"{subject} must be one of its categories; got {value!r:.80}.")
    return float(column.order.index(code))


def _turn(k: int, value: Any, column: Column) -> Turn:
    name = column.name
    for sign, word in TURN_NAMES.items():
        if len(pair := list(value)) == 2 and isinstance(pair[0], str) and pair[0] == word:
            subject = f"The {word} of {name!r} in monotonic_cst"
            return Turn(k, _turning_point(subject, pair[1], column), sign)
    raise ValueError(
        f"A turn in monotonic_cst must be ('peak', x) or ('valley', x); "
        f"got {value!r:.80} for {name!r}."
    )


def split_shapes(monotonic_cst: Any, table: Table) -> tuple[Any, list[Turn], list[int]]:
    """Return the plain part of ``monotonic_cst``, its turns, and the columns that are "auto"."""
    if monotonic_cst is None:
        return None, [], []
    if isinstance(monotonic_cst, str):
        if monotonic_cst != "auto":
            raise ValueError(
                f"monotonic_cst must be 'auto', a dict or an array; got {monotonic_cst!r:.80}."
            )
        return None, [], [k for k, column in enumerate(table.columns) if column.has_order]
    plain = {}
    turns = []
    automatic = []
    for k, value in _by_column(monotonic_cst, table).items():
        if is_list(value):
            turns.append(_turn(k, value, table.columns[k]))
        elif isinstance(value, str) and value == "auto":
            automatic.append(k)
        else:
            plain[k] = value
    for k in automatic:
        _check_order(table.columns[k])
    return plain, turns, automatic


def _groups(interaction_cst: Any, table: Table) -> tuple[tuple[int, ...], ...]:
    if not is_list(interaction_cst) or not all(map(is_list, interaction_cst)):
        raise ValueError(
            "interaction_cst must be 'no_interactions', 'pairwise' or a list of lists of columns; "
            f"got {interaction_cst!r:.200}."
        )
    return tuple(
        tuple(
            sorted(
                {column_index("interaction_cst", key, table.columns, table.naming) for key in group}
            )
        )
        for group in interaction_cst
    )


def read_constraints(
    table: Table, monotonic_cst: Any, interaction_cst: Any, max_terms: int | None, min_support: int
) -> Constraints:
    """Return the constraints that the parameters put on a table's columns."""
    directions = {} if monotonic_cst is None else _directions(monotonic_cst, table)
    max_columns = _MAX_COLUMNS.get(interaction_cst) if isinstance(interaction_cst, str) else None
    groups = () if interaction_cst is None or max_columns else _groups(interaction_cst, table)
    limit = None if max_terms is None else int(max_terms)
    constraints = Constraints(
        groups=groups,
        max_columns=max_columns,
        max_terms=limit,
        min_support=int(min_support),
        orders=orders_of(table.columns),
    )
    return constraints.with_shapes(directions, ())


def shapes_by_name(model: Model) -> dict[str, Any]:
    """Return the attribute ``monotonic_cst_``."""
    constraints = model.constraints.mirrored() if model.event == 0 else model.constraints
    shapes: dict[int, Any] = constraints.shapes
    for k, value, sign in constraints.turns:
        if model.columns[k].order:
            shapes[k] = TURN_NAMES[sign], model.columns[k].at_rank(value)
    return {model.columns[k].name: shape for k, shape in shapes.items()}
