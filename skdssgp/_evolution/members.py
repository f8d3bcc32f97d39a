"""Members that have been taken out of a population, with their fitness."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._kernels.layout import Array
from .._model.program import Program
from .._model.state import LastPopulation
from .._utils.typing import Floats
from .primitives import PrimitiveSet


class Members(NamedTuple):
    """Member ``m`` has the effective genes ``code[m, starts[m]:]`` and fitness ``losses[m]``."""

    code: Array
    starts: Array
    losses: Floats
    primitives: PrimitiveSet

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the members of several, one after another."""
        code, starts, losses = (np.concatenate([part[k] for part in parts]) for k in range(3))
        return cls(code, starts, losses, parts[0].primitives)

    def take(self, places: Any) -> Self:
        """Return those at some places."""
        return type(self)(
            self.code[places], self.starts[places], self.losses[places], self.primitives
        )

    def best(self, count: int) -> Self:
        """Return up to ``count`` members that gain something, and only one for each fitness."""
        distinct, places = np.unique(self.losses, return_index=True)
        return self.take(places[distinct < 0][:count])

    def program(self, member: int) -> Program:
        """Return a member's effective program."""
        return self.primitives.decode(self.code[member, self.starts[member] :])

    def decoded(self, place: int, program: Callable[[int], Program]) -> LastPopulation:
        """Return the members for a fitted state, from the fittest on. ``program`` decodes one."""
        programs: dict[bytes, Program] = {}
        order, members = np.argsort(self.losses, kind="stable").tolist(), []
        for m in order:
            if (genes := self.code[m, self.starts[m] :].tobytes()) not in programs:
                programs[genes] = program(m)
            members.append(programs[genes])
        return LastPopulation(
            place, tuple(members), tuple(np.nan_to_num(self.losses[order]).tolist())
        )
