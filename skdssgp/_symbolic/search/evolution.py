"""Evolving formulas: the shared evolver under a subset strategy, with a least-squares fitness."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from ..._evolution.evolver import EvolutionParams, Evolver
from ..._evolution.primitives import PrimitiveSet
from ..._evolution.strategy_runner import LastVisit, run_strategy
from ..._evolution.workspace import Workspace, n_tiles
from ..._kernels.derivatives import FIRST_COLUMN, Code
from ..._kernels.lanes import WIDTH
from ..._kernels.layout import Array, VisitReport
from ..._kernels.regression import Regression, rank_regression_members, run_regression_visits
from ..._model.operators import WITH_THRESHOLD
from ..._model.program import MAX_LENGTH, Program
from ..._training.parallel.stopping import StopToken
from ..._training.preprocessing.problem import Problem
from ..._utils.typing import Indices
from ..fitting.least_squares import MAX_CONSTANTS, FittingRows, new_solver, new_tape, packed_columns
from ..formulas.algebra import TooLargeError, formula_of
from ..formulas.compiling import weighted_program
from ..inputs.rows import read_inputs
from ..params import SymbolicParams
from .lean import FEW_ROWS
from .stepwise import FormulaSearch

# The tournaments of a round, at least, and the members that then go to the search.
_N_TOURNAMENTS, _N_OFFERED = 1000, 6
# The chi-square that an instruction or a constant must gain.
_COST = 4.0


class _RegressionWorkspace(Workspace):
    """A workspace whose tiles have no inputs. Those and the target are in ``rows``, in float64."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(replace(problem, features=()))
        self._problem = problem
        self.rows = np.zeros((FIRST_COLUMN + len(problem.features), 0))

    def source(self, n_rows: int) -> None:
        return None

    def load(
        self, tile: int, sizes: list[int], rows: Indices, targets: Array, weights: Array
    ) -> None:
        super().load(tile, sizes, rows, targets, weights)
        columns = packed_columns(read_inputs(self._problem, rows), self._problem.y[rows], weights)
        self.rows = np.zeros((len(columns), (tile + sum(map(n_tiles, sizes))) * WIDTH))
        for first, size in zip(np.cumsum([0, *sizes]), sizes, strict=False):
            self.rows[:, tile * WIDTH :][:, :size] = columns[:, first : first + size]
            tile += n_tiles(size)


class _RegressionEvolver(Evolver):
    """An evolver that fits the constants of each member to the rows that judge it."""

    workspace: _RegressionWorkspace

    def prepare(self, sample: FittingRows) -> None:
        """Make room for fitting, and take the rows that rank members from a sample."""
        room = MAX_LENGTH + 4
        code = Code(
            np.zeros((room, 3), np.int64), np.zeros(room), np.zeros(MAX_CONSTANTS, np.int64)
        )
        probe = np.ascontiguousarray(sample.columns[:, :FEW_ROWS])
        scratch = code, new_tape(FEW_ROWS), new_solver()
        self._probe = self._room = Regression(probe, probe, *scratch, _COST, sample.exact_loss)

    def run_visits(self, visits: Array, report: VisitReport, stop: StopToken) -> bool:
        if (rows := self.workspace.rows) is not self._room.rows:
            width = n_tiles(int(visits["n_rows"].max())) * WIDTH
            subset = np.zeros((len(rows), width))
            tape = new_tape(width)
            self._room = self._room._replace(rows=rows, subset=subset, tape=tape)
        self.run["visit"] = self.run["reported"] = self.run["judged"] = 0
        return self.call(run_regression_visits, visits, report, stop, self._room)

    def ranked(self) -> Iterator[Program]:
        """Yield the members from the best down, and of those that are equally good only one."""
        losses = np.empty(self.size)
        n_rows = self._probe.subset.shape[1]
        rank_regression_members(self.population, self._runs, n_rows, self._probe, losses)
        distinct, members = np.unique(losses.round(3), return_index=True)
        return map(self.program, members[np.isfinite(distinct)].tolist())


def _seeds(search: FormulaSearch, params: EvolutionParams) -> Iterator[Program]:
    """Yield the best formulas of a search that could be members, as programs."""
    for _, member in sorted(search.best.items()):
        with suppress(TooLargeError):
            has_power = search.vocabulary.has_power
            program = weighted_program(member.formula, has_power, params.n_registers).program
            if len(program) and params.can_hold(program):
                yield program


def evolution_rounds(
    leader: Callable[[], FormulaSearch],
    problem: Problem,
    params: SymbolicParams,
    rng: np.random.Generator,
    stop: StopToken,
) -> Iterator[LastVisit]:
    """Evolve the leader's best formulas among random programs, and offer it each round's best.

    The strategy is told which targets are above their median, in place of classes.
    """
    if not (settings := params.evolution):
        return
    sample = leader().sample
    has_cuts = WITH_THRESHOLD.intersection(settings.ops)
    levels = np.linspace(0.05, 0.95, 19)
    cuts = [np.unique(np.quantile(x, levels)) for x in sample.inputs] if has_cuts else []
    primitives = PrimitiveSet(settings.ops, sample.n_inputs, cuts)
    evolver = _RegressionEvolver(settings, primitives, _RegressionWorkspace(problem), rng)
    evolver.prepare(sample)
    median = np.median(sample.y)
    is_high = problem.y > median if median < sample.y.max() else problem.y >= median
    halves = replace(problem, y=is_high, strata=is_high)
    evolver.populate([*_seeds(leader(), settings)])
    counted = 0
    for visit in run_strategy(
        evolver, params.strategy, halves, lambda _: _N_TOURNAMENTS, rng, stop
    ):
        survivors = [*islice(evolver.ranked(), _N_OFFERED)]
        for program in survivors:
            with suppress(TooLargeError):
                leader().offer_with_scale(formula_of(program))
        sample.row_evaluations += evolver.row_evaluations - counted
        counted = evolver.row_evaluations
        yield visit
        evolver.populate([*survivors, *_seeds(leader(), settings)])
