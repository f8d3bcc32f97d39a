"""The candidates of one round: bred from the model's terms, then evolved on the hard rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._evolution.evolver import Evolver, Search
from .._evolution.primitives import Vocabulary
from .._evolution.visit_checks import Blocks
from .._evolution.workspace import Workspace
from .._kernels.layout import Array
from .._model.program import Program
from .._parallel.stopping import Control
from .._prediction.predictor import Floats
from .._preprocessing.problem import Rows
from ..subsets import SubsetStrategy, Visit
from ..subsets._protocol import Visits
from .extension import ROOT, Breeder
from .stepwise import Regression, cost
from .terms import Singles, WorkingSet, draw_by_size

# Breeding: how many terms are extended, and how many with an instruction cut; how many inputs
# start a new term; how many of the children are extended again; and what is proposed.
N_PARENTS, N_SHORTENED, BREADTH, BEAM, N_BRED = 20, 12, 10, 5, 48
MAX_LENGTH = 6
# Evolution: rounds of six tournaments, the most rows, and what is proposed.
N_ROUNDS, EVOLVED_ROWS, N_EVOLVED = 100, 2048, 8


class GradientSubset(SubsetStrategy):
    """One visit to rows that are drawn by their difficulty, the size of their gradient."""

    def __init__(self, difficulty: Singles, subset_size: int) -> None:
        self.difficulty = difficulty
        self.subset_size = subset_size

    def visits(self, y: NDArray[np.bool_], rng: np.random.Generator) -> Visits:
        rows, chances = draw_by_size(self.difficulty, self.subset_size, rng)
        yield Visit(rows, n_subsets=N_ROUNDS, weights=1 / chances)


class Derivatives(NamedTuple):
    gradients: Singles
    curvatures: Singles
    difficulty: Singles

    def centred(self, rows: Rows, factors: Floats) -> tuple[Floats, Floats]:
        """Those of some rows, weighted, once the bias has taken up the mean gradient."""
        g, h = self.gradients[rows] * factors, self.curvatures[rows] * factors + 1e-30
        return g - h * (g.sum() / h.sum()), h


class Proposer:
    def __init__(
        self,
        rows: WorkingSet,
        search: Search,
        vocabulary: Vocabulary,
        subset_size: int,
        rng: np.random.Generator,
    ) -> None:
        self.rows, self.search, self.subset_size, self.rng = rows, search, subset_size, rng
        self.breeder = Breeder(rows, vocabulary, search.ops)
        self.evolver = Evolver(search, vocabulary, Workspace(rows.problem), rng)
        self._bred_rows = 0

    def propose(self, regression: Regression, control: Control) -> tuple[list[Program], int]:
        """New programs, and the rows that were evaluated to find them."""
        before = self._bred_rows + self.evolver.row_evaluations
        gradients, curvatures = regression.derivatives()
        derivatives = Derivatives(gradients, curvatures, np.sqrt(gradients**2 + curvatures**2))
        bred = self._breed(regression.programs, derivatives, regression.ridge)
        known = {ROOT, *regression.programs}
        distinct = dict.fromkeys([*bred, *self._evolve(bred, derivatives, control)])
        new = [p for p in distinct if p not in known and self.breeder.is_tame(p)]
        return new, self._bred_rows + self.evolver.row_evaluations - before

    def _breed(
        self, terms: Sequence[Program], derivatives: Derivatives, ridge: float
    ) -> list[Program]:
        """Two steps of beam search from the root, some terms, and some with an instruction cut."""
        subset, chances = draw_by_size(derivatives.difficulty, self.subset_size, self.rng)
        gradients, curvatures = derivatives.centred(subset, 1 / chances)
        shuffled = [terms[i] for i in self.rng.permutation(len(terms))]
        shortened = [
            self.breeder.without(program, int(self.rng.integers(len(program))))
            for program in [p for p in reversed(shuffled) if len(p) > 1][:N_SHORTENED]
        ]
        found: dict[Program, float] = {}
        parents, known = [ROOT, *shuffled[:N_PARENTS], *shortened], set(terms)
        for _ in range(2):
            parents = [parent for parent in dict.fromkeys(parents) if len(parent) < MAX_LENGTH]
            in_model = [parent in known for parent in parents]
            children = self.breeder.extend(
                parents, in_model, subset, gradients, curvatures, ridge, BREADTH
            )
            self._bred_rows += len(parents) * len(subset)
            found |= {child: gain / cost(len(child)) for child, gain in children.items()}
            parents = sorted(children, key=found.__getitem__, reverse=True)[:BEAM]
        return sorted(found, key=found.__getitem__, reverse=True)[:N_BRED] + shortened[:4]

    def _evolve(
        self, seeds: Sequence[Program], derivatives: Derivatives, control: Control
    ) -> list[Program]:
        def objective(blocks: Blocks) -> tuple[Array, Array]:
            assert blocks.factors is not None
            g, h = derivatives.centred(blocks.rows, blocks.factors)
            return g / h.sum(), h / h.sum()

        evolver, room = self.evolver, self.search.page_size * self.search.max_pages
        evolver.populate([seed for seed in seeds if 0 < len(seed) <= room][: evolver.size // 2])
        strategy = GradientSubset(derivatives.difficulty, min(self.subset_size, EVOLVED_ROWS))
        for _ in evolver.follow(strategy, self.rows.problem.positive, objective, self.rng, control):
            pass
        losses = np.nan_to_num(evolver.population.loss[: evolver.size])
        distinct, members = np.unique(losses, return_index=True)
        return [evolver.program(m).rounded() for m in members[distinct < 0][:N_EVOLVED]]
