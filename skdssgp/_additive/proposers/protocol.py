"""What the trainer asks of a source of terms."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..._glm.design import Candidates
from ..._glm.solver import StepwiseGLM
from ..._model.program import Program
from ..._model.state import LastPopulation
from ..._training.history.recorder import HistoryRecorder
from ..._training.parallel.stopping import StopToken
from ..._training.preprocessing.problem import Problem
from ..._utils.typing import Floats
from ..constraints.rules import TermRules
from ..params import TrainerParams
from ..rows import LoadedRows
from ..splits import SplitRows
from ..sums import WeightedSum
from ..terms import Term
from ..variables import Variable


class Round(NamedTuple):
    """Where a member stands. In round 0, it seeks only a term that would explain nearly everything.

    Its search has ``growth`` times its first size.
    """

    number: int
    growth: int


class Proposal(NamedTuple):
    """Some candidates for the solver.

    Most never join, so they may be known by keys that are quicker to make than terms. ``terms`` is
    given all that the solver has kept, and returns those with each key turned into a term.
    """

    candidates: Candidates
    terms: Callable[[Sequence[Any]], Sequence[Term]] = list


class TermProposer(Protocol):
    """Proposes the terms of one member. It may add variables to the member's `TermRules`."""

    # The layer of a cascade that it is at, and the rows that it has run programs on.
    layer: int
    row_evaluations: int

    def use_rows(self, working: LoadedRows) -> None:
        """Search on a new working set from now on."""

    def propose(self, glm: StepwiseGLM, round_: Round) -> Proposal | None:
        """Return terms that may improve the model of the working set, or None if it has no more."""

    def widen(self, glm: StepwiseGLM, best: WeightedSum, unexplained: float) -> bool:
        """Find more to search, for a member that has stalled. Return whether there is."""

    def record(self, recorder: HistoryRecorder, glm: StepwiseGLM, loss: float) -> None:
        """Record the last round, if that is due."""

    def population(self) -> Callable[[], LastPopulation] | None:
        """Return a function that decodes the last population, if users are to see one."""


class ProposerSettings(Protocol):
    """The settings of one kind of proposer. Each job is sent them, and makes its own proposer."""

    def variables(
        self,
        problem: Problem,
        params: TrainerParams,
        baseline: Floats,
        rng: np.random.Generator,
        stop: StopToken,
    ) -> tuple[list[Variable], list[Program]]:
        """Return the variables that all members share, and any terms that they start from."""

    def proposer(
        self,
        split: SplitRows,
        rules: TermRules,
        params: TrainerParams,
        rng: np.random.Generator,
        stop: StopToken,
    ) -> TermProposer:
        """Return the proposer of one member."""
