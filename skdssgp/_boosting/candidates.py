"""The candidate terms of one round: extensions of the model's terms, and evolved programs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._evolution.evolver import Evolver
from .._evolution.primitives import PrimitiveSet
from .._evolution.workspace import Workspace
from .._model.program import Program
from .._parallel.stopping import StopToken
from .._utils.sampling import sample_proportionally
from .._utils.typing import Floats, Floats32, Indices
from .extension import ROOT, TermExtender
from .params import BoostingParams, LengthPenalty
from .stepwise import StepwiseGLM
from .working_set import WorkingSet


class Derivatives(NamedTuple):
    """The weighted gradient and Hessian of each row of a working set."""

    gradients: Floats32
    hessians: Floats32

    def sample(self, size: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
        """Return about ``size`` rows, drawn by the norm of both derivatives, and their weights."""
        rows, chances = sample_proportionally(
            np.sqrt(self.gradients**2 + self.hessians**2), size, rng
        )
        return rows, 1 / chances

    def centred(self, rows: Indices, weights: Floats) -> tuple[Floats, Floats]:
        """Return weighted gradients and Hessians of ``rows``, the gradients centred to sum to 0."""
        g, h = self.gradients[rows] * weights, self.hessians[rows] * weights + 1e-30
        return g - h * (g.sum() / h.sum()), h


class CandidateGenerator:
    """Proposes programs that would lower the loss on a working set."""

    def __init__(
        self,
        rows: WorkingSet,
        params: BoostingParams,
        primitives: PrimitiveSet,
        rng: np.random.Generator,
    ) -> None:
        self.params, self.subset_size, self.rng = params.candidates, params.subset_size, rng
        self.extender = TermExtender(rows, primitives, params.ops)
        self.evolver = Evolver(params.evolution, primitives, Workspace(rows.problem), rng)
        self._extension_rows = 0

    def propose(self, glm: StepwiseGLM, stop: StopToken) -> tuple[list[Program], int]:
        """Return new programs, and the number of row evaluations that finding them took."""
        before = self._extension_rows + self.evolver.row_evaluations
        derivatives = Derivatives(*glm.derivatives())
        extended = self._extend(glm.programs, derivatives, glm.penalty)
        known = {ROOT, *glm.programs}
        distinct = dict.fromkeys([*extended, *self._evolve(extended, derivatives, stop)])
        new = [p for p in distinct if p not in known and self.extender.avoids_heavy_tails(p)]
        return new, self._extension_rows + self.evolver.row_evaluations - before

    def _extend(
        self, terms: Sequence[Program], derivatives: Derivatives, penalty: LengthPenalty
    ) -> list[Program]:
        """Run two steps of beam search from the constant, some terms, and some shortened terms."""
        params, (subset, weights) = self.params, derivatives.sample(self.subset_size, self.rng)
        gradients, hessians = derivatives.centred(subset, weights)
        shuffled = [terms[i] for i in self.rng.permutation(len(terms))]
        shortened = [
            self.extender.without(program, int(self.rng.integers(len(program))))
            for program in [p for p in reversed(shuffled) if len(p) > 1][: params.n_shortened]
        ]
        found: dict[Program, float] = {}
        parents, known = [ROOT, *shuffled[: params.n_parents], *shortened], set(terms)
        for _ in range(2):
            parents = [p for p in dict.fromkeys(parents) if len(p) < params.max_length]
            in_model = [parent in known for parent in parents]
            children = self.extender.extend(
                parents, in_model, subset, gradients, hessians, penalty.ridge, params
            )
            self._extension_rows += len(parents) * len(subset)
            found |= {child: gain / penalty.cost(len(child)) for child, gain in children.items()}
            parents = sorted(children, key=found.__getitem__, reverse=True)[: params.beam_width]
        best = sorted(found, key=found.__getitem__, reverse=True)
        return best[: params.n_extended_offered] + shortened[: params.n_shortened_offered]

    def _evolve(
        self, seeds: Sequence[Program], derivatives: Derivatives, stop: StopToken
    ) -> list[Program]:
        """Return the best distinct programs of a population that is half ``seeds``."""
        params, evolver = self.params, self.evolver
        max_length = evolver.population.genes.shape[1]
        evolver.populate([s for s in seeds if 0 < len(s) <= max_length][: evolver.size // 2])
        rows, weights = derivatives.sample(min(self.subset_size, params.n_evolution_rows), self.rng)
        gradients, hessians = derivatives.centred(rows, weights / weights.max())
        evolver.maximise_gain(rows, gradients, hessians, params.n_evolution_rounds, stop)
        losses = np.nan_to_num(evolver.population.loss[: evolver.size])
        distinct, members = np.unique(losses, return_index=True)
        best = members[distinct < 0][: params.n_evolved_offered]
        return [evolver.program(member).rounded() for member in best]
