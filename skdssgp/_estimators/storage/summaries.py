"""Reading a stored model's term summaries, constraints, column quantiles and score bands."""

from collections.abc import Sequence

from ..._model.bands import ScoreBands
from ..._model.constraints import Constraints, Turn, orders_of
from ..._model.features import Column
from ..._model.model import TermSummary
from .values import StoredValue

# The most numbers in a fingerprint, in a column's quantiles, or in the edges of the bands.
_MAX_ITEMS = 1024


def read_summaries(value: StoredValue, n_programs: int) -> tuple[TermSummary, ...]:
    """Return a summary for each program, or none."""
    rows = value.rows(5)
    value.require(len(rows) in (0, n_programs), "be empty, or have one for each program")
    return tuple(
        TermSummary(
            n_instructions=size.integer(high=2**20),
            support=support.integer(),
            spread=abs(spread.number(bound=1e39)),
            mean=mean.number_or(None, bound=1e39),
            fingerprint=tuple(count.integer() for count in fingerprint.items(most=_MAX_ITEMS)),
        )
        for size, support, spread, mean, fingerprint in rows
    )


def _turn(value: StoredValue, columns: Sequence[Column]) -> Turn:
    index, number, sign = value.exactly(3)
    turn = Turn(index.index(len(columns)), number.number(), sign.integer(-1, 1))
    sign.require(turn.sign != 0, "not be zero")
    column = columns[turn.column]
    is_valid = column.categories is None or turn.value in range(len(column.order))
    number.require(is_valid, "be a place in the order of the categories")
    return turn


def read_stored_constraints(value: StoredValue, columns: Sequence[Column]) -> Constraints:
    """Return the constraints on some columns."""

    def indices(listed: StoredValue) -> tuple[int, ...]:
        return tuple(item.index(len(columns)) for item in listed.items())

    return Constraints(
        rising=indices(value["rising"]),
        falling=indices(value["falling"]),
        groups=tuple(map(indices, value["groups"].items())),
        max_columns=read_count(value["max_columns"]),
        max_terms=read_count(value["max_terms"]),
        min_support=value["min_support"].integer(low=1),
        turns=tuple(_turn(turn, columns) for turn in value["turns"].items()),
        special_codes=tuple(
            (column.index(len(columns)), code.number())
            for column, code in value["special_codes"].rows(2)
        ),
        orders=orders_of(columns),
    )


def read_count(value: StoredValue) -> int | None:
    """Return a positive integer, or None in place of null."""
    return None if value.is_null else value.integer(low=1)


def _quantile(value: StoredValue, column: Column) -> float | None:
    if column.categories is not None and not value.is_null:
        is_code = value.content in range(-1, len(column.categories))
        value.require(is_code, "be the code of a category")
    return value.number_or(None)


def read_quantiles(
    value: StoredValue, columns: Sequence[Column]
) -> tuple[tuple[float | None, ...], ...]:
    """Return the quantiles of each column, or of none. All columns that have any have as many."""
    stored = [cells.items(most=_MAX_ITEMS) for cells in value.items()]
    value.require(len(stored) in (0, len(columns)), "be empty, or have a list for each column")
    value.require(len({len(cells) for cells in stored if cells}) < 2, "have one length")
    return tuple(
        tuple(_quantile(cell, column) for cell in cells)
        for cells, column in zip(stored, columns, strict=False)
    )


def read_bands(value: StoredValue) -> ScoreBands | None:
    """Return the bands of the training scores, if they are known."""
    if value.is_null:
        return None
    edges = [edge.number(bound=1e300) for edge in value["edges"].items(1, _MAX_ITEMS)]
    value["edges"].require(edges == sorted(edges), "ascend")
    shares = value["shares"].numbers(len(edges) + 1, bound=1)
    value["shares"].require(min(shares) >= 0, "not be negative")
    return ScoreBands(tuple(edges), shares)
