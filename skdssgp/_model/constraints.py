"""The constraints that a weighted sum of terms was fitted under."""

from collections.abc import Iterable, Mapping, Set
from typing import NamedTuple, Self

from .features import Column


class Turn(NamedTuple):
    """The ``value`` of a column at which the score has a peak (``sign`` 1) or a valley (-1)."""

    column: int
    value: float
    sign: int


# What ``monotonic_cst`` calls a turn of each sign.
TURN_NAMES = {1: "peak", -1: "valley"}


class Constraints(NamedTuple):
    """Limits on a model's terms. Columns are given by index, and None is no limit.

    The score never falls as a ``rising`` column grows, and never rises with a ``falling`` one. In a
    column with one of the ``turns``, it goes one way up to that and the other way after it. A term
    reads at most ``max_columns`` columns, which are all in one of the ``groups`` or in none.

    Each of the ``special_codes`` is a column and a value that stands outside its order. Each of
    the ``orders`` is a column of categories and its `Column.order`. The value of a turn in such a
    column is a rank in that order.
    """

    rising: tuple[int, ...] = ()
    falling: tuple[int, ...] = ()
    groups: tuple[tuple[int, ...], ...] = ()
    max_columns: int | None = None
    max_terms: int | None = None
    min_support: int = 1
    turns: tuple[Turn, ...] = ()
    special_codes: tuple[tuple[int, float], ...] = ()
    orders: tuple[tuple[int, tuple[int, ...]], ...] = ()

    @property
    def directions(self) -> dict[int, int]:
        """1 for each rising column, and -1 for each falling one."""
        return dict.fromkeys(self.rising, 1) | dict.fromkeys(self.falling, -1)

    @property
    def shapes(self) -> dict[int, int | tuple[str, float]]:
        """The direction or the turn of each column that has one, as ``monotonic_cst`` gives it."""
        turns: dict[int, int | tuple[str, float]] = {
            turn.column: (TURN_NAMES[turn.sign], turn.value) for turn in self.turns
        }
        return dict(sorted((turns | self.directions).items()))

    def codes_of(self, column: int) -> list[float]:
        """Return the special codes of one column."""
        return [value for k, value in self.special_codes if k == column]

    def on_columns(self, kept: Set[int]) -> Self:
        """Return the constraints without the shapes and special codes of any other columns."""
        return self._replace(
            rising=tuple(k for k in self.rising if k in kept),
            falling=tuple(k for k in self.falling if k in kept),
            turns=tuple(turn for turn in self.turns if turn.column in kept),
            special_codes=tuple(code for code in self.special_codes if code[0] in kept),
        )

    def mirrored(self) -> Self:
        """Return the same constraints as they apply to the negated score."""
        turns = tuple(turn._replace(sign=-turn.sign) for turn in self.turns)
        return self._replace(rising=self.falling, falling=self.rising, turns=turns)

    def with_shapes(self, directions: Mapping[int, int], turns: Iterable[Turn]) -> Self:
        """Return the constraints with these directions and turns added."""
        signs = sorted({**self.directions, **directions}.items())
        return self._replace(
            rising=tuple(k for k, sign in signs if sign == 1),
            falling=tuple(k for k, sign in signs if sign == -1),
            turns=tuple(sorted((*self.turns, *turns))),
        )

    @property
    def limits_interactions(self) -> bool:
        return bool(self.groups or self.max_columns)

    def allows(self, columns: Set[int]) -> bool:
        """Return whether one term may read all these columns."""
        if self.max_columns and len(columns) > self.max_columns:
            return False
        touched = [group for group in self.groups if not columns.isdisjoint(group)]
        return not touched or any(columns <= set(group) for group in touched)


def orders_of(columns: Iterable[Column]) -> tuple[tuple[int, tuple[int, ...]], ...]:
    """Return the `Constraints.orders` of a table's columns."""
    return tuple((k, column.order) for k, column in enumerate(columns) if column.order)


UNCONSTRAINED = Constraints()
