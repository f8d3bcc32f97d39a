"""Members that have been taken out of a population, with their fitness."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._kernels.genes import inputs_read, opcodes_of
from .._kernels.layout import Array
from .._model.operators import OPERATORS, WITH_THRESHOLD, Op
from .._model.program import Program
from .._model.state import LastPopulation
from .._utils.typing import Floats
from .primitives import PrimitiveSet

# By opcode, whether it adds a condition or a hinge to its register.
_ADDS_FACTOR = np.array(
    [op in WITH_THRESHOLD and not OPERATORS[op].multiplies for op in sorted(Op)]
)


class Members(NamedTuple):
    """Member ``m`` has the effective genes ``code[m, starts[m]:]`` and fitness ``losses[m]``."""

    code: Array
    starts: Array
    losses: Floats
    primitives: PrimitiveSet

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the members of several, one after another."""
        return cls(
            np.concatenate([part.code for part in parts]),
            np.concatenate([part.starts for part in parts]),
            np.concatenate([part.losses for part in parts]),
            parts[0].primitives,
        )

    def take(self, places: Any) -> Self:
        """Return the members at these indices."""
        return type(self)(
            self.code[places], self.starts[places], self.losses[places], self.primitives
        )

    def best(self, count: int) -> Self:
        """Return up to ``count`` members that gain something, and only one for each fitness."""
        distinct, places = np.unique(self.losses, return_index=True)
        return self.take(places[distinct < 0][:count])

    def parts(self, count: int) -> Self:
        """Return up to ``count`` of the conditions and hinges that members add, each on its own."""
        width = self.code.shape[1]
        genes = self.code[np.arange(width) >= self.starts[:, None]]
        genes = genes[_ADDS_FACTOR[opcodes_of(genes)] & (inputs_read(genes) >= 0)]
        _, first_places = np.unique(genes, return_index=True)
        genes = genes[np.sort(first_places)][:count]
        code = genes[:, None].repeat(width, axis=1)
        starts = np.full(len(genes), width - 1)
        return type(self)(code, starts, np.zeros(len(genes)), self.primitives)

    def program(self, member: int) -> Program:
        """Return a member's effective program."""
        return self.primitives.decode(self.code[member, self.starts[member] :])

    def decoded(self, place: int, program: Callable[[int], Program]) -> LastPopulation:
        """Return the members for a fitted state, from the fittest on. ``program`` decodes one."""
        # Many members are copies, which are decoded only once.
        by_genes: dict[bytes, Program] = {}
        order = np.argsort(self.losses, kind="stable").tolist()
        programs = []
        for member in order:
            genes = self.code[member, self.starts[member] :].tobytes()
            if genes not in by_genes:
                by_genes[genes] = program(member)
            programs.append(by_genes[genes])
        fitness = np.nan_to_num(self.losses[order]).tolist()
        return LastPopulation(place, tuple(programs), tuple(fitness))
