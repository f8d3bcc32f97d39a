"""Reading the parameters that constrain a boosted model, and its given terms."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from .._data import Table
from .._data.matching import column_index
from .._model.constraints import Constraints
from .._terms.parsing import ParsedTerm

MAX_GIVEN_TERMS = 2000
_MAX_COLUMNS = {"no_interactions": 1, "pairwise": 2}


def _is_list(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)


def parse_terms(terms: Any) -> list[ParsedTerm]:
    """Return the parsed entries of the ``terms`` parameter."""
    if terms is None:
        return []
    if not _is_list(terms) or not all(isinstance(text, str) for text in terms):
        raise ValueError(
            f"terms must be a list of texts, such as ['age > 40']; got {terms!r:.200}."
        )
    if len(terms) > MAX_GIVEN_TERMS:
        raise ValueError(f"terms has {len(terms)} entries, and the limit is {MAX_GIVEN_TERMS}.")
    return [ParsedTerm(str(text), f"terms[{index}]") for index, text in enumerate(terms)]


def _directions(monotonic_cst: Any, table: Table) -> dict[int, int]:
    if hasattr(monotonic_cst, "keys"):
        pairs = dict(monotonic_cst).items()
        given = {
            column_index("monotonic_cst", key, table.columns, table.naming): value
            for key, value in pairs
        }
    elif _is_list(monotonic_cst):
        if len(given := dict(enumerate(monotonic_cst))) != len(table.columns):
            raise ValueError(
                f"monotonic_cst has {len(given)} entries, but X has {len(table.columns)} columns."
            )
    else:
        raise ValueError(f"monotonic_cst must be a dict or an array; got {monotonic_cst!r:.80}.")
    for k, value in given.items():
        name = table.columns[k].name
        if not isinstance(value, int | float | np.number) or value not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst must be -1, 0 or 1; got {value!r:.80} for {name!r}.")
        if value and table.columns[k].categories is not None:
            raise ValueError(
                f"monotonic_cst constrains {name!r}, a categorical column, which has no order. "
                "Code it as numbers first."
            )
    return given


def _groups(interaction_cst: Any, table: Table) -> tuple[tuple[int, ...], ...]:
    if not _is_list(interaction_cst) or not all(map(_is_list, interaction_cst)):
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
    rising, falling = (tuple(sorted(k for k in directions if directions[k] == d)) for d in (1, -1))
    max_columns = _MAX_COLUMNS.get(interaction_cst) if isinstance(interaction_cst, str) else None
    groups = () if interaction_cst is None or max_columns else _groups(interaction_cst, table)
    limit = None if max_terms is None else int(max_terms)
    return Constraints(rising, falling, groups, max_columns, limit, int(min_support))
