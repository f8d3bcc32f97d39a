"""The boosted estimators' proposer: histograms of the gradients, and then the evolver."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from ..._formula.signs import weight_sign
from ..._glm.solver import StepwiseGLM
from ..._kernels.factors import LINEAR
from ..._model.arithmetic import run_program
from ..._model.program import Program
from ..._training.history.recorder import HistoryRecorder
from ..._training.parallel.stopping import StopToken
from ..._training.preprocessing.problem import Problem
from ..._utils.floats import TINY
from ..._utils.typing import Floats
from ..constraints.extrapolation import ExtrapolationGuard
from ..constraints.rules import TermRules
from ..params import N_OFFERED, TrainerParams
from ..rows import LoadedRows
from ..splits import SplitRows
from ..sums import WeightedSum
from ..terms import Term, line
from ..variables import Variable
from .construction import construct, max_cuts, program_variable
from .extension import TermExtender
from .protocol import Proposal, Round
from .residuals import evolve_programs, n_visits

# A dominant term shows on few rows, if they are drawn by difficulty, and is among few candidates.
_DOMINANT_ROWS = 1024
_N_DOMINANT = 32


@dataclass(frozen=True)
class HistogramSearch:
    """The rows in a round's histograms, and the evolver's population. Zero turns evolution off."""

    subset_size: int
    population_size: int

    def variables(
        self,
        problem: Problem,
        params: TrainerParams,
        baseline: Floats,
        rng: np.random.Generator,
        stop: StopToken,
    ) -> tuple[list[Variable], list[Program]]:
        return construct(problem, params, baseline, rng, stop) if params.max_rounds else ([], [])

    def proposer(
        self,
        split: SplitRows,
        rules: TermRules,
        params: TrainerParams,
        rng: np.random.Generator,
        stop: StopToken,
    ) -> "HistogramProposer":
        return HistogramProposer(self, split.training, rules, params, rng=rng, stop=stop)


class HistogramProposer:
    """Extends the terms of a sum by the factors that gain most."""

    layer = 0

    def __init__(
        self,
        search: HistogramSearch,
        training: Problem,
        rules: TermRules,
        params: TrainerParams,
        rng: np.random.Generator,
        stop: StopToken,
    ) -> None:
        self.row_evaluations = 0
        self._search = search
        self._training = training
        self._rules = rules
        self._params = params
        self._rng = rng
        self._stop = stop
        self._evolved: list[Term] = []

    def use_rows(self, working: LoadedRows) -> None:
        variables = self._rules.variables
        values = working.values(variables)
        self._working = working
        self._extender = TermExtender(values, variables, self._rules)
        is_bounded = self._params.loss.is_bounded
        self._guard = None if is_bounded else ExtrapolationGuard(variables, values, self._rng)

    def propose(self, glm: StepwiseGLM, round_: Round) -> Proposal:
        n_offered = N_OFFERED
        n_rows = self._search.subset_size * round_.growth
        if not round_.number:
            n_offered = _N_DOMINANT
            n_rows = min(n_rows, _DOMINANT_ROWS)
        search_all = round_.number <= 1
        before = self._extender.n_evaluated
        extensions = self._extender.propose(glm, n_offered, n_rows, self._rng, search_all)
        self.row_evaluations += self._extender.n_evaluated - before
        terms = [*dict.fromkeys([*self._evolved, *extensions])]
        self._evolved = []
        if self._guard:
            terms = [*compress(terms, self._guard.are_safe(terms))]
        return Proposal(self._working.candidates(self._rules, terms))

    def widen(self, glm: StepwiseGLM, best: WeightedSum, unexplained: float) -> bool:
        """Add the variables that evolution finds in the residuals, and return whether it did."""
        params = self._params
        old = self._rules.variables
        training = self._training
        size = self._search.population_size
        visits = n_visits(old, len(training.y), unexplained)
        if not size or not visits:
            return False
        programs, n_evaluated = evolve_programs(
            glm, training, old, population_size=size, visits=visits, rng=self._rng, stop=self._stop
        )
        self.row_evaluations += n_evaluated
        inputs = dict(zip(old.features, self._extender.values, strict=False))
        known = [variable.source for variable in old.variables]
        n_cuts = max_cuts(training)
        new = [
            program_variable(program, run_program(program, inputs), n_cuts, params.ops)
            for program in programs
            if program not in known
            and weight_sign(program, training.model_features, params.constraints) is not None
        ]
        self._rules.add_variables(new)
        places = (len(old) + k for k, variable in enumerate(new) if variable.kinds[LINEAR])
        self._evolved = [*map(line, places)]
        return bool(new)

    def record(self, recorder: HistoryRecorder, glm: StepwiseGLM, loss: float) -> None:
        """Record the working set as one block, with each row's gradient as its difficulty."""
        if not recorder.is_due():
            return
        working = glm.rows
        sizes = np.abs(glm.derivatives()[0]).max(axis=0)
        rows = self._training.table.original(working.indices)
        error = float(sizes.sum() / working.total_weight)
        difficulty = sizes / np.maximum(working.weights, TINY)
        recorder.record(
            row_evaluations=self.row_evaluations,
            loss=loss,
            block=rows,
            block_error=error,
            rows=rows,
            difficulty=difficulty,
        )

    def population(self) -> None:
        return None
