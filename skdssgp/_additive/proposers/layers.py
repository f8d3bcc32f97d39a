"""Letting a cascade's new terms read those of its earlier layers."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..._evolution.evolver import EvolutionParams
from ..._kernels.genes import inputs_read
from ..._kernels.layout import Array
from ..._model.operators import N_REGISTERS, Instruction, Op
from ..._model.program import MAX_LENGTH, Program
from ..._training.preprocessing.problem import Problem
from ..._training.preprocessing.thresholds import cuts_between
from ..._training.sums import program_outputs
from ..._utils.floats import bounded
from ..._utils.typing import Floats
from ..sums import WeightedSum

# The most earlier terms that a layer may read.
_N_READ = 24
# The most instructions in each, as every term that reads it is stored with its code.
_MAX_READ_LENGTH = 6
# The rows on which those terms are measured.
_N_ROWS = 512
# The thresholds that each gets.
_N_CUTS = 16


def _may_be_read(term: Program, evolution: EvolutionParams) -> bool:
    """Return whether any member could read a term, and still fit into a program once inlined."""
    n_added = len(term) + len(term.registers) + 1
    return (
        not term.is_input
        and len(term) <= _MAX_READ_LENGTH
        and len(term.registers) + evolution.n_registers <= N_REGISTERS
        and n_added * evolution.max_length <= MAX_LENGTH
    )


class LayerInputs(NamedTuple):
    """The inputs of a layer: the features, and then some ``terms`` of the layers before it.

    ``cuts`` has the thresholds of each.
    """

    cuts: Sequence[Floats]
    terms: Sequence[Program] = ()

    def with_terms_of(
        self,
        earlier: WeightedSum,
        problem: Problem,
        evolution: EvolutionParams,
        rng: np.random.Generator,
    ) -> Self:
        """Return the features, and then those terms of a sum that move its scores most."""
        # A user's term may read features that the search does not have.
        searched = set(range(len(problem.features)))
        programs = map(earlier.variables.program, earlier.terms)
        sizes = np.abs(earlier.weights).sum(axis=0)[1:]
        weights = {
            program: weight
            for program, weight in zip(programs, sizes, strict=True)
            if _may_be_read(program, evolution) and program.inputs <= searched
        }
        if not (terms := [*weights]):
            return self
        rows = problem.sample(_N_ROWS, rng).rows
        outputs = bounded(program_outputs(problem, terms, rows)).astype(float)
        effects = outputs.std(axis=1) * [*weights.values()]
        best = np.argsort(-effects, kind="stable")[:_N_READ].tolist()
        cuts = [np.array(cuts_between(outputs[k], 0.0, 1.0, None, _N_CUTS) or [0.0]) for k in best]
        return type(self)([*self.cuts, *cuts], [terms[k] for k in best])

    @property
    def n_features(self) -> int:
        return len(self.cuts) - len(self.terms)

    @property
    def features_read(self) -> list[set[int]]:
        """For each input, the features that it reads."""
        return [{k} for k in range(self.n_features)] + [term.inputs for term in self.terms]

    def sizes(self, code: Array, starts: Array) -> list[int]:
        """Return about how many instructions each row of genes will have once it is `inlined`."""
        # The last is for the genes that read no input.
        lengths = np.array([*[0] * self.n_features, *map(len, self.terms), 0])
        is_effective = np.arange(code.shape[1]) >= starts[:, None]
        inputs = inputs_read(np.where(is_effective, code, 0))
        return (1 + lengths[inputs]).sum(axis=1, where=is_effective).tolist()

    def inlined(self, program: Program) -> Program:
        """Return the program on the features alone, with the code of each term that it reads."""
        if not self.terms:
            return program
        first_term = N_REGISTERS + self.n_features
        code = list[Instruction]()
        free = [r for r in range(N_REGISTERS) if r not in program.registers]
        used = list[int]()
        for i in program.instructions:
            if i.source < first_term:
                code.append(i)
                continue
            term = self.terms[i.source - first_term]
            if not code and i.op is Op.ADD and program.registers == term.registers == [0]:
                code += term.instructions  # adding a term to zero gives that term
                continue
            code += [Instruction(Op.LOAD, register) for register in used]
            code += [*term.on_registers(free), i._replace(source=free[0])]
            used = free[: max(len(used), len(term.registers))]
        return Program.of(code)
