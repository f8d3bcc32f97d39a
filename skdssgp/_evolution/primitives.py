"""The primitives that random instructions are made of: opcodes, inputs and thresholds."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np

from .._kernels.genes import decode
from .._kernels.layout import Array, PackedPrimitives
from .._model.operators import N_REGISTERS, OPERATORS, WITH_THRESHOLD, Instruction, Op
from .._model.program import Program
from .._training.preprocessing.problem import Problem
from .._training.preprocessing.thresholds import candidate_thresholds
from .._utils.typing import Floats, Indices

# The thresholds on an earlier layer's output, which is squashed to between -1 and 1.
_LAYER_CUTS = np.linspace(-0.95, 0.95, 39)
# By opcode, whether it multiplies its register.
_MULTIPLIES = np.array([OPERATORS[op].multiplies for op in sorted(Op)])


class PrimitiveSet:
    """The opcodes, inputs and thresholds of one run, and their ``packed`` form for the kernels."""

    def __init__(self, ops: tuple[Op, ...], n_inputs: int, cuts: Sequence[Floats] = ()) -> None:
        self.cuts = cuts
        self.packed = PackedPrimitives(
            ops=np.array(ops, np.int64),
            inputs=np.arange(n_inputs),
            tame_inputs=np.arange(n_inputs),
            cuts=np.concatenate([[], *cuts]).astype(np.float32),
            cut_starts=np.cumsum([0, *map(len, cuts)]),
        )

    @classmethod
    def for_problem(
        cls,
        ops: tuple[Op, ...],
        problem: Problem,
        n_layers: int,
        rng: np.random.Generator,
        always_cut: bool = False,
    ) -> Self:
        """Return the primitives on a problem's features and the outputs of earlier layers.

        They have thresholds if an opcode needs them, or with ``always_cut``.
        """
        n_inputs = len(problem.features) + n_layers
        if not (always_cut or WITH_THRESHOLD.intersection(ops)):
            return cls(ops, n_inputs)
        cuts = list(candidate_thresholds(problem, rng)) + [_LAYER_CUTS] * n_layers
        return cls(ops, n_inputs, cuts)

    def on_inputs(self, inputs: Indices, tame_inputs: Indices) -> Self:
        """Return the same set, from which new instructions read only some of the inputs.

        An input is tame if it has no heavy tail. The others are read only by conditions, unless no
        input is tame.
        """
        tame_inputs = tame_inputs if len(tame_inputs) else inputs
        other = copy.copy(self)
        other.packed = self.packed._replace(inputs=inputs, tame_inputs=tame_inputs)
        return other

    def factors(self) -> PackedPrimitives:
        """Return the packed set with only the opcodes that multiply their register."""
        ops = self.packed.ops
        return self.packed._replace(ops=ops[_MULTIPLIES[ops]])

    def decode(self, genes: Array) -> Program:
        """Return the program in some genes, with what float32 lost of its constants restored."""
        return decode(genes, self._refine)

    def _refine(self, instruction: Instruction) -> Instruction:
        """Return a decoded instruction with its exact threshold, or its shortest constant."""
        op, target, source, constant = instruction
        if op in WITH_THRESHOLD and source >= N_REGISTERS and self.cuts:
            cuts = self.cuts[source - N_REGISTERS]
            nearest = float(cuts[np.abs(cuts - constant).argmin()])
            if np.float32(nearest) == constant:
                return Instruction(op, target, source, nearest)
        if constant.is_integer():
            return instruction
        return Instruction(op, target, source, float(str(np.float32(constant))))
