"""The candidates of one round: bred from the model's terms, then evolved on the hard rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._alphabet import Vocabulary
from .._control import Control
from .._door import Blocks
from .._evolver import Evolver, Search
from .._kernels.layout import Array
from .._prediction import Floats
from .._problem import Rows
from .._program import Program
from .._workspace import Workspace
from ..subsets import SubsetStrategy, Visit
from ..subsets._protocol import Visits
from .breeding import ROOT, Breeder
from .terms import Singles, WorkingSet, draw_by_size

N_PARENTS = 12
N_SHORTENED = 12
BREADTH = 6
BEAM = 5
DEPTH = 3
MAX_LENGTH = 6
N_BRED = 32
N_EVOLVED = 8
N_ROUNDS = 40
EVOLVED_ROWS = 2048


class GradientSubset(SubsetStrategy):
    """One visit to rows that are drawn by their difficulty, the size of their gradient."""

    def __init__(self, difficulty: Singles, subset_size: int) -> None:
        self.difficulty = difficulty
        self.subset_size = subset_size

    def visits(self, y: NDArray[np.bool_], rng: np.random.Generator) -> Visits:
        rows, chances = draw_by_size(self.difficulty, self.subset_size, rng)
        yield Visit(rows, n_subsets=N_ROUNDS, weights=1 / chances)


def centred(
    gradients: Singles, curvatures: Singles, rows: Rows, factors: Floats
) -> tuple[Floats, Floats]:
    """Those of some rows, weighted, once the bias has taken up the mean gradient."""
    g, h = gradients[rows] * factors, curvatures[rows] * factors + 1e-30
    return g - h * (g.sum() / h.sum()), h


class Proposer:
    def __init__(
        self,
        rows: WorkingSet,
        search: Search,
        vocabulary: Vocabulary,
        subset_size: int,
        ridge: float,
        rng: np.random.Generator,
    ) -> None:
        self.rows, self.search, self.subset_size, self.rng = rows, search, subset_size, rng
        self.breeder = Breeder(rows, vocabulary, search.ops, ridge)
        self.evolver = Evolver(search, vocabulary, Workspace(rows.problem), rng)
        self.row_evaluations = 0

    def propose(
        self, terms: Sequence[Program], gradients: Singles, curvatures: Singles, control: Control
    ) -> list[Program]:
        difficulty = np.sqrt(gradients * gradients + curvatures * curvatures)
        bred = self._breed(terms, gradients, curvatures, difficulty)
        evolved = self._evolve(bred, gradients, curvatures, difficulty, control) if N_ROUNDS else []
        known = {ROOT, *terms}
        return [program for program in dict.fromkeys([*bred, *evolved]) if program not in known]

    def _breed(
        self, terms: Sequence[Program], gradients: Singles, curvatures: Singles, difficulty: Singles
    ) -> list[Program]:
        """A beam search from the root, from some terms, and from some with an instruction cut."""
        subset, chances = draw_by_size(difficulty, self.subset_size, self.rng)
        derivatives = centred(gradients, curvatures, subset, 1 / chances)
        shuffled = [terms[i] for i in self.rng.permutation(len(terms))]
        shortened = [
            self.breeder.without(program, int(self.rng.integers(len(program))))
            for program in [p for p in reversed(shuffled) if len(p) > 1][:N_SHORTENED]
        ]
        parents = [ROOT, *shuffled[:N_PARENTS], *shortened]
        found: dict[Program, float] = {}
        known, tried = set(terms), set()
        for _ in range(DEPTH):
            parents = [p for p in dict.fromkeys(parents) if len(p) < MAX_LENGTH and p not in tried]
            if not parents:
                break
            tried.update(parents)
            in_model = [parent in known for parent in parents]
            children = self.breeder.extend(parents, in_model, subset, *derivatives, BREADTH)
            self.row_evaluations += len(parents) * len(subset)
            found |= {child: gain / (len(child) + 1) for child, gain in children.items()}
            parents = sorted(children, key=found.__getitem__, reverse=True)[:BEAM]
        return sorted(found, key=found.__getitem__, reverse=True)[:N_BRED] + shortened[:4]

    def _evolve(
        self,
        seeds: Sequence[Program],
        gradients: Singles,
        curvatures: Singles,
        difficulty: Singles,
        control: Control,
    ) -> list[Program]:
        def objective(blocks: Blocks) -> tuple[Array, Array]:
            assert blocks.factors is not None
            g, h = centred(gradients, curvatures, blocks.rows, blocks.factors)
            return g / h.sum(), h / h.sum()

        evolver, before = self.evolver, self.evolver.row_evaluations
        room = self.search.page_size * self.search.max_pages
        evolver.populate([seed for seed in seeds if 0 < len(seed) <= room][: evolver.size // 2])
        strategy = GradientSubset(difficulty, min(self.subset_size, EVOLVED_ROWS))
        for _ in evolver.follow(strategy, self.rows.problem.positive, objective, self.rng, control):
            pass
        self.row_evaluations += evolver.row_evaluations - before
        losses = np.nan_to_num(evolver.population.loss[: evolver.size])
        distinct, members = np.unique(losses, return_index=True)
        return [evolver.program(m).rounded() for m in members[distinct < 0][:N_EVOLVED]]
