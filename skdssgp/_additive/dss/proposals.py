"""Evolving candidate terms on the rows that a subset strategy chooses."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from ..._evolution.evolver import Evolver
from ..._evolution.members import Members
from ..._evolution.primitives import PrimitiveSet
from ..._evolution.strategy_runner import LastVisit, run_strategy
from ..._evolution.workspace import Workspace
from ..._kernels.layout import DIFFICULTY, TARGET
from ..._model.operators import Op
from ..._model.program import Program
from ..._training.parallel.stopping import StopToken
from ..._training.preprocessing.problem import Problem
from ..._utils.floats import TINY
from ..._utils.memory import rows_in_budget
from ..._utils.typing import Floats32
from .layers import LayerInputs
from .params import SumParams
from .rows import LoadedRows
from .sums import Sum

# The tournaments that a population gets for each member. Several short searches find more different
# terms than a long one, which converges on its best.
_N_TOURNAMENTS = 2
# The candidates of a round: members, and parts of those. A member's fitness takes no account of the
# terms that the sum has, so it may be a useful part plus what makes up for them.
_N_PROPOSED, _N_PARTS = 36, 18


class Proposals(NamedTuple):
    """Some members as candidate terms, and the inputs that they read."""

    members: Members
    inputs: LayerInputs

    @property
    def sizes(self) -> list[int]:
        return self.inputs.sizes(self.members.code, self.members.starts)

    def program(self, place: int) -> Program:
        """Return a candidate as a program on the features."""
        program = self.inputs.inlined(self.members.program(place).rounded())
        # A weight may have either sign, so minus an input is no new term.
        if len(program) == 1 and program.instructions[0].op is Op.SUB and program.inputs:
            return Program.of_input(*program.inputs)
        return program


class _Search(NamedTuple):
    """The evolver of one class, and its strategy's visits, which pause after each population."""

    evolver: Evolver
    visits: Iterator[LastVisit]


class TermProposer:
    """Evolves terms for each class against the rest, under a clone of the strategy for each.

    ``last_visit`` and ``last_population`` are those of the latest population, if there is one.
    """

    def __init__(
        self,
        problem: Problem,
        class_indices: Sequence[int],
        inputs: LayerInputs,
        params: SumParams,
        rng: np.random.Generator,
        stop: StopToken,
    ) -> None:
        # Each class's strategy keeps a list of all the rows, so many classes get only a sample.
        if len(class_indices) > 1:
            problem = problem.subsampled(rows_in_budget(len(class_indices), 1), rng)
        self._problem, self._class_indices, self._inputs = problem, class_indices, inputs
        self._params, self._rng, self._stop = params, rng, stop
        self._workspace = Workspace(problem, inputs.terms, squashes=False)
        self._primitives = PrimitiveSet(params.evolution.ops, len(inputs.cuts), inputs.cuts)
        self._searches: dict[int, _Search] = {}
        self._has_ended = np.zeros(len(class_indices), bool)
        self.last_visit: LastVisit | None = None
        self.last_population: Proposals | None = None

    @property
    def row_evaluations(self) -> int:
        return sum(search.evolver.row_evaluations for search in self._searches.values())

    @property
    def n_visits(self) -> int:
        return sum(int(search.evolver.run["n_visits"]) for search in self._searches.values())

    def propose(self, current: Sum, loaded: LoadedRows, gradients: Floats32) -> Proposals | None:
        """Return the best members of some new populations, or None if no strategy goes on.

        They are ranked on the ``loaded`` rows, where the sum has these weighted ``gradients``.
        The classes share the populations by how much error each has left.
        """
        rows, model, best = loaded.rows, current.packed(), list[Members]()
        difficulties = np.abs(gradients) / (rows.weights + np.float32(TINY))
        n_populations = self._params.n_populations
        while not best and not self._has_ended.all():
            errors = (
                (np.abs(gradients).sum(axis=1, dtype=float) + TINY) * ~self._has_ended
            ).cumsum()
            marks = (np.arange(n_populations) + self._rng.random()) / n_populations
            for output in errors.searchsorted(marks * errors[-1]).tolist():
                evolver, visits = self._search(output)
                evolver.add_to(model, output + (len(gradients) == 1))
                evolver.primitives = self._next_primitives()
                evolver.populate()
                if not (visit := next(visits, None)):
                    self._has_ended[output] = True
                    continue
                loaded.workspace.store(TARGET, 2 * rows.y[output] - 1)
                loaded.workspace.store(DIFFICULTY, difficulties[output])
                members = evolver.members(loaded.workspace, len(rows))
                chosen = members.best(math.ceil(_N_PROPOSED / n_populations))
                best += [chosen, chosen.parts(math.ceil(_N_PARTS / n_populations))]
                self.last_visit = visit._replace(rows=self._problem.table.original(visit.rows))
                self.last_population = Proposals(members.take(slice(evolver.size)), self._inputs)
        return Proposals(Members.joined(best), self._inputs) if best else None

    def _next_primitives(self) -> PrimitiveSet:
        """Return what the next population is made of.

        The fitness knows no constraint, so every population could converge on one term that is then
        refused. Under a constraint, each therefore reads only half of the inputs.
        """
        if not self._params.constraints.shapes:
            return self._primitives
        order = self._rng.permutation(len(self._inputs.cuts))
        return self._primitives.on_inputs(order[: len(order) // 2 + 1])

    def _search(self, output: int) -> _Search:
        if output not in self._searches:
            evolution, strategy = self._params.evolution, clone(self._params.strategy)
            evolver = Evolver(evolution, self._primitives, self._workspace.empty_copy(), self._rng)
            problem = self._problem.against_rest(self._class_indices[output])
            length = _N_TOURNAMENTS * evolution.size
            visits = run_strategy(
                evolver, strategy, problem, lambda _: length, self._rng, self._stop
            )
            self._searches[output] = _Search(evolver, visits)
        return self._searches[output]
