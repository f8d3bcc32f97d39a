"""The evolver: steady-state tournaments in one population of linear programs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._kernels.genes import encode
from .._kernels.layout import FITNESS, LOG_LOSS, RUN, VISIT, Array, Population, VisitReport
from .._kernels.ranking import rank_programs, rank_terms
from .._kernels.variation import append_genes, populate
from .._kernels.visits import run_visits
from .._model.operators import N_REGISTERS, WITH_CONSTANT, Op
from .._model.program import Program
from .._training.parallel.stopping import StopToken
from .._utils.typing import Floats, Floats32, Indices
from .members import Members
from .primitives import PrimitiveSet
from .visit_checks import VisitRule
from .workspace import Workspace, n_tiles

# The best programs of past blocks that are kept, from which a run's result may also come.
ARCHIVE_SIZE = 24
# The settings that the kernels read from a RUN record under the same names.
_RUN_SETTINGS = (
    "size",
    "n_registers",
    "page_size",
    "max_pages",
    "p_crossover",
    "p_mutation",
    "p_swap",
    "p_perturb",
    "p_constant",
    "p_register",
    "length_penalty",
    "as_published",
)


@dataclass(frozen=True)
class EvolutionParams:
    """The settings of the evolver. The defaults are the paper's Table 2."""

    ops: tuple[Op, ...] = (Op.ADD, Op.SUB, Op.MUL, Op.DIV)
    fitness: str = "sse"
    size: int = 125
    n_registers: int = N_REGISTERS
    page_size: int = 8
    max_pages: int = 32
    p_crossover: float = 0.9
    p_mutation: float = 0.5
    p_swap: float = 0.9
    # New instructions load a constant, read a column or read a register in the ratio 1 : 8 : 2.
    p_constant: float = 1 / 11
    p_register: float = 2 / 11
    # Not in the paper: the chance of moving a threshold or a real constant, and the share of the
    # "gain" fitness that each instruction costs.
    p_perturb: float = 0.0
    length_penalty: float = 0.0
    # Without the archive, the kept fitnesses and the stratified draws, which are not in the paper.
    as_published: bool = False

    @property
    def max_length(self) -> int:
        return int(self.page_size) * int(self.max_pages)

    def can_hold(self, program: Program) -> bool:
        """Return whether a program could be a member."""
        fits = len(program) <= self.max_length and max(program.registers) < self.n_registers
        return fits and program.uses_only(self.ops)

    @classmethod
    def for_programs(cls, ops: tuple[Op, ...], fitness: str, size: int) -> Self:
        """Return the paper's settings. Its function set has no constant that could be moved."""
        has_constants = any(op in WITH_CONSTANT and op != Op.LOAD for op in ops)
        return cls(ops, fitness, size, p_perturb=0.5 if has_constants else 0.0)

    @classmethod
    def for_terms(cls, ops: tuple[Op, ...], fitness: str, size: int) -> Self:
        """Return the settings for terms of a sum: at most four instructions, on one register.

        Length is heavily penalised. Otherwise the fittest would be sums of unrelated parts, which
        gain by luck and which the solver can make by itself.
        """
        return cls(
            ops,
            fitness,
            size,
            n_registers=1,
            page_size=2,
            max_pages=2,
            p_crossover=0.5,
            p_mutation=0.8,
            p_swap=0.2,
            p_constant=0.02,
            p_register=0.1,
            p_perturb=0.4,
            length_penalty=1.0,
        )


class Evolver:
    """A population, and an archive of the best programs of past blocks.

    Programs from different blocks are compared on the probe, a fixed sample of rows.
    """

    def __init__(
        self,
        params: EvolutionParams,
        primitives: PrimitiveSet,
        workspace: Workspace,
        rng: np.random.Generator,
    ) -> None:
        self.primitives = primitives
        self.workspace = workspace
        self.size = params.size
        self._rng = rng.integers(2**64, size=1, dtype=np.uint64)
        self._runs = np.zeros(1, RUN)
        self.run = self._runs[0]
        for name in _RUN_SETTINGS:
            self.run[name] = getattr(params, name)
        self.run["fitness"] = FITNESS[params.fitness]
        self.run["real"] = Op.ADD_SCALED in params.ops
        self.run["stride"] = workspace.stride
        self.run["probe_loss"] = np.inf
        n_members = params.size + ARCHIVE_SIZE
        shape = n_members, params.max_length
        self.population = Population(
            genes=np.zeros(shape, np.int64),
            lengths=np.zeros(n_members, np.int64),
            code=np.zeros(shape, np.int64),
            starts=np.full(n_members, params.max_length),
            loss=np.full(n_members, np.inf),
            probabilities=np.empty(0, np.float32),
        )

    @property
    def row_evaluations(self) -> int:
        return int(self.run["row_evaluations"])

    def add_to(self, probabilities: Floats32) -> None:
        """Under the log loss, judge members as terms to be added to a sum.

        ``probabilities`` are those that the sum gives to the positive class, for each row.
        """
        self.population = self.population._replace(probabilities=probabilities)

    def populate(self, seeds: Sequence[Program] = ()) -> None:
        """Start afresh, with random programs and, in the first places, the ``seeds``."""
        self._place(seeds[: self.size])
        populate(self.population, self._runs, self.primitives.packed, self._rng)

    def populate_with_products(self, parents: Sequence[Program]) -> None:
        """Start afresh, with each member its parent times a random factor, if there are factors."""
        self._place(parents)
        factors = self.primitives.factors()
        if len(factors.ops):
            append_genes(self.population, self._runs, factors, self._rng)
        populate(self.population, self._runs, self.primitives.packed, self._rng)

    def _place(self, programs: Sequence[Program]) -> None:
        """Empty the population, but for these programs in its first places."""
        genes = self.population.genes
        lengths = self.population.lengths
        lengths[:] = 0
        if programs:
            lengths[: len(programs)] = [len(program) for program in programs]
            genes[np.arange(genes.shape[1]) < lengths[:, None]] = encode(programs)
        self.run["working_page"] = 1
        self.run["earlier_loss"] = np.inf

    def load_probe(self, rows: Indices, targets: Array, weights: Array) -> None:
        """Load the probe's rows into the first tiles."""
        self.workspace.load(tile=0, sizes=[len(rows)], rows=rows, targets=targets, weights=weights)
        self.run["probe_rows"] = len(rows)

    def program(self, member: int) -> Program:
        """Return the effective program of a member of the population or the archive."""
        start = self.population.starts[member]
        return self.primitives.decode(self.population.code[member, start:])

    def members(self, rows: Workspace, n_rows: int) -> Members:
        """Return the population and then the archive, with their fitness on some loaded rows."""
        population = self.population
        losses = np.empty(len(population.loss))
        arguments = rows.memory, n_rows, population, self._runs, losses
        if self.run["fitness"] == LOG_LOSS:
            rank_terms(*arguments, np.empty(len(losses), np.int64), np.zeros((len(losses), 3)))
        else:
            rank_programs(*arguments)
        return Members(population.code.copy(), population.starts.copy(), losses, self.primitives)

    def maximise_gain(
        self, rows: Indices, gradients: Floats, n_visits: int, stop: StopToken
    ) -> None:
        """Evolve under the "gain" fitness, on each block of rows in turn for six tournaments.

        ``rows`` and their ``gradients`` have a row for each block. Changing the block keeps a
        program from living on its luck with one.
        """
        centred = gradients - gradients.mean(axis=1, keepdims=True)
        centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-300
        n_blocks, size = rows.shape
        targets = centred.ravel()
        self.workspace.load(0, [size] * n_blocks, rows.ravel(), targets=targets, weights=targets**2)
        rule = VisitRule(n_subsets=1, subset_size=size)
        visits = np.array([rule.record(start=0, n_rows=size, is_fresh=False)] * n_visits, VISIT)
        visits["tile"] = np.arange(n_visits) % n_blocks * n_tiles(size) * self.workspace.stride
        self.run_visits(visits, empty_report(n_rows=0, n_drawn=0), stop)

    def run_visits(self, visits: Array, report: VisitReport, stop: StopToken) -> bool:
        """Run some VISIT records on loaded rows, and return False if the time ran out."""
        self.run["visit"] = self.run["reported"] = self.run["judged"] = 0
        return self.call(run_visits, visits, report, stop)

    def call(
        self, kernel: Any, visits: Array, report: VisitReport, stop: StopToken, *more: Any
    ) -> bool:
        """Call a kernel until it is at the end of the visits; return False if the time ran out."""
        run = self.run
        # A call returns after some hundredths of a second, so that Ctrl-C and the deadline are
        # seen. Wide tables cost more for each row that is run.
        quota = 400_000_000 // (200 + self.workspace.n_inputs)
        arguments = self.population, self._runs, self.primitives.packed, self._rng, report
        # Even with no time left, a run needs one tournament to have a result.
        while run["tournaments"] == 0 or not stop.expired:
            kernel(self.workspace.memory, visits, *arguments, self.row_evaluations + quota, *more)
            if run["visit"] == len(visits):
                return True
        return False


def empty_report(n_rows: int, n_drawn: int) -> VisitReport:
    """Return room for the results of visits to ``n_rows``, whose last subsets have ``n_drawn``."""
    return VisitReport(np.empty(n_rows, bool), np.empty(n_drawn, np.int64), np.empty(n_drawn))
