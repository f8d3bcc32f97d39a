"""Reading what a stored sum says of its terms, its constraints, its columns and its scores."""

from collections.abc import Sequence

from ..._model.bands import ScoreBands
from ..._model.constraints import Constraints, Turn, orders_of
from ..._model.features import Column
from ..._model.model import TermSummary
from .values import StoredValue

_MANY = 2**62


def read_summaries(value: StoredValue, n_programs: int) -> tuple[TermSummary, ...]:
    """Return a summary for each program, or none."""
    rows = [item.items(5, 5) for item in value.items()]
    value.require(len(rows) in (0, n_programs), "be empty, or have one for each program")
    return tuple(
        TermSummary(
            size.integer(0, 2**20),
            support.integer(0, _MANY),
            abs(spread.number(1e39)),
            None if mean.content is None else mean.number(1e39),
            tuple(count.integer(0, _MANY) for count in fingerprint.items(0, 1024)),
        )
        for size, support, spread, mean, fingerprint in rows
    )


def read_stored_constraints(value: StoredValue, described: Sequence[Column]) -> Constraints:
    """Return the constraints on some columns."""
    n_columns = len(described)

    def columns(listed: StoredValue) -> tuple[int, ...]:
        return tuple(item.integer(0, n_columns - 1) for item in listed.items())

    def limit(stored: StoredValue) -> int | None:
        return None if stored.content is None else stored.integer(1, _MANY)

    def turn(stored: StoredValue) -> Turn:
        column, number, sign = stored.items(3, 3)
        sign.require(sign.integer(-1, 1), "not be zero")
        own = described[column.integer(0, n_columns - 1)]
        is_valid = own.categories is None or number.number() in range(len(own.order))
        number.require(is_valid, "be a place in the order of the categories")
        return Turn(column.content, number.number(), sign.content)

    def code(stored: StoredValue) -> tuple[int, float]:
        column, number = stored.items(2, 2)
        return column.integer(0, n_columns - 1), number.number()

    return Constraints(
        columns(value["rising"]),
        columns(value["falling"]),
        tuple(map(columns, value["groups"].items())),
        limit(value["max_columns"]),
        limit(value["max_terms"]),
        value["min_support"].integer(1, _MANY),
        tuple(map(turn, value["turns"].items())),
        tuple(map(code, value["special_codes"].items())),
        orders_of(described),
    )


def read_quantiles(
    value: StoredValue, columns: Sequence[Column]
) -> tuple[tuple[float | None, ...], ...]:
    """Return some cells of each column, or of none. All columns that have any have as many."""

    def cell(stored: StoredValue, column: Column) -> float | None:
        if stored.content is None:
            return None
        is_code = column.categories is None or stored.content in range(-1, len(column.categories))
        stored.require(is_code, "be the code of a category")
        return stored.number()

    listed = value.items()
    value.require(len(listed) in (0, len(columns)), "be empty, or have a list for each column")
    value.require(len({len(own.items(0, 1024)) for own in listed} - {0}) < 2, "have one length")
    return tuple(
        tuple(cell(item, column) for item in own.items())
        for own, column in zip(listed, columns, strict=False)
    )


def read_bands(value: StoredValue) -> ScoreBands | None:
    """Return the bands of some scores, if they are known."""
    if value.content is None:
        return None
    edges = value["edges"].numbers(1, 1024, 1e300)
    value["edges"].require(list(edges) == sorted(edges), "ascend")
    shares = value["shares"].numbers(len(edges) + 1, len(edges) + 1, 1)
    value["shares"].require(min(shares) >= 0, "not be negative")
    return ScoreBands(edges, shares)
