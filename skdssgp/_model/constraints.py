"""The constraints that a boosted model was fitted under."""

from collections.abc import Set
from typing import NamedTuple


class Constraints(NamedTuple):
    """Limits on a model's terms. Columns are given by index, and None is no limit.

    The score never falls as a ``rising`` column grows, and never rises with a ``falling`` one. A
    term reads at most ``max_columns`` columns, which are all in one of the ``groups`` or in none.
    """

    rising: tuple[int, ...] = ()
    falling: tuple[int, ...] = ()
    groups: tuple[tuple[int, ...], ...] = ()
    max_columns: int | None = None
    max_terms: int | None = None
    min_support: int = 1

    @property
    def directions(self) -> dict[int, int]:
        """1 for each rising column, and -1 for each falling one."""
        return dict.fromkeys(self.rising, 1) | dict.fromkeys(self.falling, -1)

    @property
    def limits_interactions(self) -> bool:
        return bool(self.groups or self.max_columns)

    def allows(self, columns: Set[int]) -> bool:
        """Return whether one term may read all these columns."""
        if self.max_columns and len(columns) > self.max_columns:
            return False
        touched = [group for group in self.groups if not columns.isdisjoint(group)]
        return not touched or any(columns <= set(group) for group in touched)


UNCONSTRAINED = Constraints()
