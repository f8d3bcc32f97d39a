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
from ...subsets import SubsetStrategy
from ..fitting.least_squares import MAX_CONSTANTS, FittingRows, new_solver, new_tape, packed_columns
from ..formulas.compiling import weighted_program
from ..formulas.decompiling import formula_of
from ..formulas.formula import TooLargeError
from ..inputs.rows import read_inputs
from .stepwise import FormulaSearch
from .trials import TRIAL_ROWS

# A round has at least this many tournaments.
_N_TOURNAMENTS = 1000
# After each round, this many of the best members go to the search.
_N_OFFERED = 6
# An instruction or a constant must gain this much chi-square.
_COST = 4.0
# Conditions compare an input with these of its quantiles.
_CUT_LEVELS = np.linspace(0.05, 0.95, 19)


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
        first = 0
        for size in sizes:
            self.rows[:, tile * WIDTH :][:, :size] = columns[:, first : first + size]
            first += size
            tile += n_tiles(size)


class _RegressionEvolver(Evolver):
    """An evolver that fits the constants of each member to the rows that judge it."""

    workspace: _RegressionWorkspace

    def __init__(
        self,
        params: EvolutionParams,
        problem: Problem,
        sample: FittingRows,
        rng: np.random.Generator,
    ) -> None:
        cuts = []
        if WITH_THRESHOLD.intersection(params.ops):
            cuts = [np.unique(np.quantile(x, _CUT_LEVELS)) for x in sample.inputs]
        primitives = PrimitiveSet(params.ops, sample.n_inputs, cuts)
        super().__init__(params, primitives, _RegressionWorkspace(problem), rng)
        length = MAX_LENGTH + 4
        code = Code(
            instructions=np.zeros((length, 3), np.int64),
            constants=np.zeros(length),
            places=np.zeros(MAX_CONSTANTS, np.int64),
        )
        # Members are ranked on the first rows of the sample, and evolve on the workspace's.
        first_rows = np.ascontiguousarray(sample.columns[:, :TRIAL_ROWS])
        self._ranking = Regression(
            rows=first_rows,
            subset=first_rows,
            code=code,
            tape=new_tape(TRIAL_ROWS),
            solver=new_solver(),
            cost=_COST,
            floor=sample.exact_loss,
        )
        self._room = self._ranking

    def run_visits(self, visits: Array, report: VisitReport, stop: StopToken) -> bool:
        rows = self.workspace.rows
        if rows is not self._room.rows:
            width = n_tiles(int(visits["n_rows"].max())) * WIDTH
            subset = np.zeros((len(rows), width))
            self._room = self._room._replace(rows=rows, subset=subset, tape=new_tape(width))
        self.run["visit"] = self.run["reported"] = self.run["judged"] = 0
        return self.call(run_regression_visits, visits, report, stop, self._room)

    def ranked(self) -> Iterator[Program]:
        """Yield the members from the best down, and of those that are equally good only one."""
        losses = np.empty(self.size)
        n_rows = self._ranking.subset.shape[1]
        rank_regression_members(self.population, self._runs, n_rows, self._ranking, losses)
        distinct, members = np.unique(losses.round(3), return_index=True)
        return map(self.program, members[np.isfinite(distinct)].tolist())


def _seeds(search: FormulaSearch, params: EvolutionParams) -> Iterator[Program]:
    """Yield the best formulas of a search that could be members, as programs."""
    for _, scored in sorted(search.by_size.items()):
        with suppress(TooLargeError):
            has_power = search.vocabulary.has_power
            program = weighted_program(scored.formula, has_power, params.n_registers).program
            if len(program) and params.can_hold(program):
                yield program


def evolution_rounds(
    leader: Callable[[], FormulaSearch],
    problem: Problem,
    params: EvolutionParams,
    strategy: SubsetStrategy,
    rng: np.random.Generator,
    stop: StopToken,
) -> Iterator[LastVisit]:
    """Evolve the leading search's best formulas among random programs, and give it the best.

    The strategy is told which targets are above their median, in place of classes.
    """
    sample = leader().sample
    evolver = _RegressionEvolver(params, problem, sample, rng)
    evolver.populate(list(_seeds(leader(), params)))
    median = np.median(sample.y)
    is_high = problem.y > median if median < sample.y.max() else problem.y >= median
    halves = replace(problem, y=is_high, strata=is_high)
    n_counted = 0
    for visit in run_strategy(
        evolver, strategy, halves, interval=lambda _: _N_TOURNAMENTS, rng=rng, stop=stop
    ):
        survivors = list(islice(evolver.ranked(), _N_OFFERED))
        for program in survivors:
            with suppress(TooLargeError):
                leader().queue_with_line(formula_of(program))
        sample.row_evaluations += evolver.row_evaluations - n_counted
        n_counted = evolver.row_evaluations
        yield visit
        evolver.populate([*survivors, *_seeds(leader(), params)])
