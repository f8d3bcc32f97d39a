"""One population, evolving on the visits that a strategy hands over."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._kernels.genes import decode, encode
from .._kernels.lanes import WIDTH
from .._kernels.layout import FITNESS, RUN, VISIT, Array, Population, Report
from .._kernels.variation import populate
from .._kernels.visits import run_visits
from .._model.operators import N_REGISTERS, Op
from .._model.program import Program
from .._parallel.stopping import Control
from .._preprocessing.problem import Rows
from ..subsets import Outcome, SubsetStrategy, Visit
from .primitives import Vocabulary
from .visit_checks import Blocks, as_visits, checked_blocks, checked_rule
from .workspace import Workspace, n_tiles

ARCHIVE_SIZE = 24

# The targets and weights that the fitness uses, for some rows and the strategy's factors on them.
Objective = Callable[[Blocks], tuple[Array, Array]]


@dataclass(frozen=True)
class Search:
    """How programs are made and varied. The defaults are the paper's Table 2."""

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
    # Ours: moving a threshold or a real constant, and two penalties of the "gain" fitness.
    p_nudge: float = 0.0
    parsimony: float = 0.0
    ridge: float = 0.0


class Batch(NamedTuple):
    """What came of the visits that a strategy yielded at once."""

    blocks: Blocks
    outcomes: list[Outcome]
    probe_losses: Array


class Evolver:
    def __init__(
        self, search: Search, vocabulary: Vocabulary, workspace: Workspace, rng: np.random.Generator
    ) -> None:
        self.vocabulary, self.workspace, self.size = vocabulary, workspace, search.size
        self._rng = rng.integers(2**64, size=1, dtype=np.uint64)
        self._runs = np.zeros(1, RUN)
        self.run = self._runs[0]
        for name in set(RUN.names or ()) & set(vars(search)) - {"fitness"}:
            self.run[name] = getattr(search, name)
        self.run["fitness"], self.run["stride"] = FITNESS[search.fitness], workspace.stride
        self.run["real"] = Op.ADD_SCALED in search.ops
        shape = search.size + ARCHIVE_SIZE, search.page_size * search.max_pages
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
        populate(self.population, self._runs, self.vocabulary.alphabet, self._rng)

    def load_probe(self, rows: Rows, targets: Array, weights: Array) -> None:
        """Keep these rows in the first tiles, to compare the champions of different blocks."""
        self.workspace.load(0, [len(rows)], rows, targets, weights)
        self.run["probe_rows"] = len(rows)

    def program(self, member: int) -> Program:
        code = self.population.code[member, self.population.starts[member] :]
        return decode(code, self.vocabulary.refine)

    def follow(
        self,
        strategy: SubsetStrategy,
        y: Array,
        objective: Objective,
        rng: np.random.Generator,
        control: Control,
    ) -> Iterator[Batch]:
        """Run the strategy's visits, until they end or the time is up."""
        plan = strategy.visits(y, rng)
        name = type(strategy).__name__
        if not hasattr(plan, "send"):
            raise TypeError(f"{name}.visits must be a generator that yields Visit objects.")
        handed, blocks = next(plan, None), None
        if handed is None:
            raise ValueError(f"{name}.visits yielded no Visit.")
        while True:
            try:
                visits = as_visits(handed)
                rules = [checked_rule(visit) for visit in visits]
                stay = visits[0].rows is None and isinstance(handed, Visit)
                if not stay:
                    blocks = checked_blocks(visits, len(y))
                elif blocks is None or len(blocks.sizes) > 1:
                    raise ValueError("rows may be None only after a Visit that was yielded alone.")
            except (TypeError, ValueError) as error:
                raise ValueError(f"Bad visit from the strategy {name}: {error}") from None
            batch = self._visit(blocks, rules, None if stay else objective, control)
            if batch is None:
                return
            yield batch
            try:
                handed = plan.send(
                    batch.outcomes if isinstance(handed, list) else batch.outcomes[0]
                )
            except StopIteration:
                return

    def _visit(
        self, blocks: Blocks, rules: list[tuple], objective: Objective | None, control: Control
    ) -> Batch | None:
        """With no ``objective``, the block is already loaded. None if the time ran out."""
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
        run["visit"] = run["subset"] = run["round"] = run["reported"] = 0
        visits = np.array(records, VISIT)
        report = Report(np.empty(reported, np.int64), np.empty(reported), np.empty(len(visits)))
        # Some hundredths of a second of work; wide tables cost more for each row that is run.
        quota = 400_000_000 // (200 + space.n_inputs)
        arguments = self.population, self._runs, self.vocabulary.alphabet, self._rng, report
        while run["visit"] < len(visits):
            if run["tournaments"] and control.expired:
                return None
            run_visits(space.memory, visits, *arguments, quota)
        wrong = space.wrong(first, tile)
        outcomes = [Outcome(wrong[b], report.subset[s], report.difficulty[s]) for b, s in spans]
        return Batch(blocks, outcomes, report.probe_loss)
