"""The evolver: steady-state tournaments in one population of linear programs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._kernels.genes import decode, encode
from .._kernels.lanes import WIDTH
from .._kernels.layout import FITNESS, RUN, VISIT, Array, Population, VisitReport
from .._kernels.variation import populate
from .._kernels.visits import run_visits
from .._model.operators import N_REGISTERS, Op
from .._model.program import Program
from .._parallel.stopping import StopToken
from .._utils.typing import Floats, Indices
from ..subsets import Outcome, SubsetStrategy, Visit
from .primitives import PrimitiveSet
from .visit_checks import PackedBlocks, VisitRule, as_visits, checked_blocks, checked_rule
from .workspace import Workspace, n_tiles

ARCHIVE_SIZE = 24

# The targets and weights that the fitness uses, for some rows and the strategy's factors on them.
Objective = Callable[[PackedBlocks], tuple[Array, Array]]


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
    p_constant: float = 1 / 11
    p_register: float = 2 / 11
    # Not in the paper: the chance of moving a threshold or a real constant, and the share of the
    # "gain" fitness that each instruction costs.
    p_perturb: float = 0.0
    length_penalty: float = 0.0


class BatchResult(NamedTuple):
    """The outcomes of the visits that a strategy yielded at once, and their champions' losses."""

    blocks: PackedBlocks
    outcomes: list[Outcome]
    probe_losses: Array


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
        self.primitives, self.workspace, self.size = primitives, workspace, params.size
        self._rng = rng.integers(2**64, size=1, dtype=np.uint64)
        self._runs = np.zeros(1, RUN)
        self.run = self._runs[0]
        run = self.run
        run["size"], run["n_registers"] = params.size, params.n_registers
        run["page_size"], run["max_pages"] = params.page_size, params.max_pages
        run["p_crossover"], run["p_mutation"] = params.p_crossover, params.p_mutation
        run["p_swap"], run["p_perturb"] = params.p_swap, params.p_perturb
        run["p_constant"], run["p_register"] = params.p_constant, params.p_register
        run["fitness"], run["length_penalty"] = FITNESS[params.fitness], params.length_penalty
        run["real"], run["stride"] = Op.ADD_SCALED in params.ops, workspace.stride
        shape = params.size + ARCHIVE_SIZE, params.page_size * params.max_pages
        self.population = Population(
            genes=np.zeros(shape, np.int64),
            lengths=np.zeros(shape[0], np.int64),
            code=np.zeros(shape, np.int64),
            starts=np.full(shape[0], shape[1]),
            loss=np.full(shape[0], np.inf),
        )

    @property
    def row_evaluations(self) -> int:
        return int(self.run["row_evaluations"])

    def populate(self, seeds: Sequence[Program] = ()) -> None:
        """Start afresh, with random programs and, in the first places, the ``seeds``."""
        genes, lengths, seeds = self.population.genes, self.population.lengths, seeds[: self.size]
        lengths[:] = 0
        lengths[: len(seeds)] = [len(seed) for seed in seeds]
        genes[np.arange(genes.shape[1]) < lengths[:, None]] = encode(seeds)
        self.run["working_page"], self.run["earlier_loss"] = 1, np.inf
        populate(self.population, self._runs, self.primitives.packed, self._rng)

    def load_probe(self, rows: Indices, targets: Array, weights: Array) -> None:
        """Load the probe's rows into the first tiles."""
        self.workspace.load(0, [len(rows)], rows, targets, weights)
        self.run["probe_rows"] = len(rows)

    def program(self, member: int) -> Program:
        """Return the effective program of a member of the population or the archive."""
        code = self.population.code[member, self.population.starts[member] :]
        return decode(code, self.primitives.refine)

    def run_strategy(
        self,
        strategy: SubsetStrategy,
        y: Array,
        objective: Objective,
        rng: np.random.Generator,
        stop: StopToken,
    ) -> Iterator[BatchResult]:
        """Run a strategy's visits and yield their results, until they end or the time is up."""
        generator = strategy.visits(y, rng)
        name = type(strategy).__name__
        if not hasattr(generator, "send"):
            raise TypeError(f"{name}.visits must be a generator that yields Visit objects.")
        yielded, blocks = next(generator, None), None
        if yielded is None:
            raise ValueError(f"{name}.visits yielded no Visit.")
        while True:
            try:
                visits = as_visits(yielded)
                rules = [checked_rule(visit) for visit in visits]
                stay = visits[0].rows is None and isinstance(yielded, Visit)
                if not stay:
                    blocks = checked_blocks(visits, len(y))
                elif blocks is None or len(blocks.sizes) > 1:
                    raise ValueError("rows may be None only after a Visit that was yielded alone.")
            except (TypeError, ValueError) as error:
                raise ValueError(f"Bad visit from the strategy {name}: {error}") from None
            batch = self._visit(blocks, rules, None if stay else objective, stop)
            if batch is None:
                return
            yield batch
            try:
                yielded = generator.send(
                    batch.outcomes if isinstance(yielded, list) else batch.outcomes[0]
                )
            except StopIteration:
                return

    def maximise_gain(
        self, rows: Indices, gradients: Floats, n_visits: int, stop: StopToken
    ) -> None:
        """Evolve under the "gain" fitness, on each block of rows in turn for six tournaments.

        ``rows`` and their ``gradients`` have a row for each block. Changing the block keeps a
        program from living on its luck with one.
        """
        centred = gradients - gradients.mean(axis=1, keepdims=True)
        centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-300
        (n_blocks, size), space = rows.shape, self.workspace
        space.load(0, [size] * n_blocks, rows.ravel(), centred.ravel(), centred.ravel() ** 2)
        visits = np.array([(0, size, False, *VisitRule(1, size))], VISIT).repeat(n_visits)
        visits["tile"] = np.arange(n_visits) % n_blocks * n_tiles(size) * space.stride
        self._run_visits(visits, 0, stop)

    def _run_visits(self, visits: Array, n_reported: int, stop: StopToken) -> VisitReport | None:
        """Run some VISIT records on loaded rows, and return None if the time ran out."""
        space, run = self.workspace, self.run
        run["visit"] = run["subset"] = run["round"] = run["reported"] = 0
        report = VisitReport(
            np.empty(n_reported, np.int64), np.empty(n_reported), np.empty(len(visits))
        )
        # Some hundredths of a second of work; wide tables cost more for each row that is run.
        quota = 400_000_000 // (200 + space.n_inputs)
        arguments = self.population, self._runs, self.primitives.packed, self._rng, report
        while run["visit"] < len(visits):
            if run["tournaments"] and stop.expired:
                return None
            run_visits(space.memory, visits, *arguments, quota)
        return report

    def _visit(
        self,
        blocks: PackedBlocks,
        rules: list[VisitRule],
        objective: Objective | None,
        stop: StopToken,
    ) -> BatchResult | None:
        """Run some visits, and return None if the time ran out.

        With no ``objective``, the block is already loaded.
        """
        space, run = self.workspace, self.run
        first = tile = n_tiles(int(run["probe_rows"]))
        records, spans, reported, largest = [], [], 0, 0
        for size, (n_subsets, subset_size, *rule) in zip(blocks.sizes, rules, strict=True):
            if subset_size < size:
                largest = max(largest, subset_size)
            drawn = min(subset_size, size)
            records.append((tile * space.stride, size, bool(objective), n_subsets, drawn, *rule))
            lane = (tile - first) * WIDTH
            spans.append((slice(lane, lane + size), slice(reported, reported + drawn)))
            tile, reported = tile + n_tiles(size), reported + drawn
        space.reserve(tile + n_tiles(largest))
        if objective:
            space.load(first, blocks.sizes, blocks.rows, *objective(blocks))

        run["subset_tile"] = tile * space.stride
        report = self._run_visits(np.array(records, VISIT), reported, stop)
        if report is None:
            return None
        wrong = space.wrong(first, tile)
        outcomes = [Outcome(wrong[b], report.subset[s], report.difficulty[s]) for b, s in spans]
        return BatchResult(blocks, outcomes, report.probe_loss)
