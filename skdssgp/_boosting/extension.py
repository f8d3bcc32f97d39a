"""Proposing programs by appending the best gate, hinge or product to existing ones."""

from collections.abc import Sequence

import numpy as np

from .._evolution.primitives import Vocabulary
from .._kernels.extension import GATE, HINGE, PRODUCT, best_extensions, find_bins
from .._model.features import Feature, NumericFeature
from .._model.operators import N_REGISTERS, Instruction, Op
from .._model.program import Program
from .._prediction.predictor import Floats
from .._preprocessing.problem import Rows
from .stepwise import cost
from .terms import WorkingSet

# The empty program stands for the constant 1 here.
ROOT = Program(())
MOST_CHILDREN = 60
_FAMILIES = {
    GATE: (Op.GATE_ABOVE, Op.GATE_BELOW),
    HINGE: (Op.HINGE_ABOVE, Op.HINGE_BELOW),
    PRODUCT: (Op.MUL, Op.MUL),
}
# On a register that is zero, these give what the multiplying opcodes give on one.
_OPENING = {
    Op.GATE_ABOVE: Op.ABOVE,
    Op.GATE_BELOW: Op.BELOW,
    Op.HINGE_ABOVE: Op.RAMP_ABOVE,
    Op.HINGE_BELOW: Op.RAMP_BELOW,
    Op.MUL: Op.ADD,
}
_MULTIPLYING = {opening: op for op, opening in _OPENING.items()}
# An input that goes this many times its scale from its centre has a heavy tail on that side.
HEAVY_TAIL = 30
_TAILS_READ: dict[Op, tuple[int, ...]] = {
    **dict.fromkeys((Op.ABOVE, Op.BELOW, Op.GATE_ABOVE, Op.GATE_BELOW), ()),
    **dict.fromkeys((Op.RAMP_ABOVE, Op.HINGE_ABOVE), (0,)),
    **dict.fromkeys((Op.RAMP_BELOW, Op.HINGE_BELOW), (1,)),
}


def _reach(f: Feature) -> tuple[float, float]:
    """How far a feature goes above zero, and below."""
    if not isinstance(f, NumericFeature):
        return 0.0, 0.0
    return (f.high - f.centre) / f.scale, (f.centre - f.low) / f.scale


class Breeder:
    def __init__(self, rows: WorkingSet, vocabulary: Vocabulary, ops: tuple[Op, ...]) -> None:
        self.rows, self.vocabulary, self.ops = rows, vocabulary, ops
        space, alphabet = rows.workspace, vocabulary.alphabet
        self._bins = np.empty((len(rows), space.n_inputs), np.uint8)
        totals = np.zeros((len(alphabet.cuts) + space.n_inputs, 2))
        find_bins(space.memory, space.stride, alphabet, self._bins, totals)
        self._levels = totals[:, 1] / np.maximum(totals[:, 0], 1)
        features = rows.problem.features
        self._allowed = np.tile(
            [first in ops for first, _ in _FAMILIES.values()], (len(features), 1)
        )
        # A hinge on the values of categories is hard to read, and a gate names them.
        if Op.GATE_ABOVE in ops:
            self._allowed[:, HINGE] &= [isinstance(f, NumericFeature) for f in features] or False
        # Without gates, a heavy tail is better than not using the input at all.
        reach = HEAVY_TAIL if Op.GATE_ABOVE in ops else np.inf
        self._tame = np.array([_reach(f) for f in rows.problem.features]).reshape(-1, 2) <= reach

    def is_tame(self, program: Program) -> bool:
        """Whether it stays clear of heavy tails, where one row could outweigh all others."""
        return all(
            self._tame[source - N_REGISTERS, side]
            and (op not in _TAILS_READ or self._allowed[source - N_REGISTERS, HINGE])
            for op, _, source, _ in program.instructions
            if source >= N_REGISTERS
            for side in _TAILS_READ.get(op, (0, 1))
        )

    def product(self, factors: Sequence[Instruction]) -> Program:
        """The program of these instructions, the first of which may multiply an implied 1."""
        if not factors or factors[0].target or factors[0].op not in _OPENING:
            return Program.of(factors)
        if (opening := _OPENING[factors[0].op]) in self.ops:
            return Program.of([factors[0]._replace(op=opening), *factors[1:]])
        return Program.of([Instruction(Op.LOAD, 0, 0, 1.0), *factors])

    def without(self, program: Program, place: int) -> Program:
        return self.product(program.instructions[:place] + program.instructions[place + 1 :])

    def extend(
        self,
        parents: Sequence[Program],
        in_model: Sequence[bool],
        subset: Rows,
        gradients: Floats,
        curvatures: Floats,
        ridge: float,
        breadth: int,
    ) -> dict[Program, float]:
        """Children and their gains: a parent's best of each family; ``breadth`` for the root."""
        outputs = self.rows.outputs(parents).take(subset, axis=1)
        outputs[[not len(parent) for parent in parents]] = 1
        shape = len(parents), self._bins.shape[1], len(_FAMILIES)
        gains, choices = np.zeros(shape), np.zeros(shape, np.int64)
        best_extensions(
            self._bins,
            self._levels,
            self._tame,
            self.vocabulary.alphabet,
            subset,
            gradients,
            curvatures,
            outputs,
            np.array(in_model, bool),
            float(ridge),
            np.empty(4 * len(self._levels)),
            np.empty(5),
            gains,
            choices,
        )
        gains = np.where(self._allowed & np.isfinite(gains), gains, 0)
        ranked = np.argsort(-gains, axis=1, kind="stable")[:, :breadth].tolist()
        options = [
            (float(gains[p, k, family]), p, family, k)
            for p, parent in enumerate(parents)
            for inputs in ranked[p][: 1 if len(parent) else breadth]
            for family, k in enumerate(inputs)
        ]
        options.sort(key=lambda option: -option[0] / cost(len(parents[option[1]]) + 1))
        return {
            self._child(parents[p], family, k, int(choices[p, k, family])): gain
            for gain, p, family, k in options[:MOST_CHILDREN]
            if gain > 0
        }

    def _child(self, parent: Program, family: int, k: int, choice: int) -> Program:
        cut, below = divmod(choice, 2)
        constant = 0.0 if family == PRODUCT else float(self.vocabulary.cuts[k][cut])
        new = Instruction(_FAMILIES[family][below], 0, N_REGISTERS + k, constant)
        factors = list(parent.instructions)
        if factors and factors[0].op in _MULTIPLYING:
            as_factors = [factors[0]._replace(op=_MULTIPLYING[factors[0].op]), *factors[1:]]
            if all(
                f.op in _OPENING and not f.target and f.source >= N_REGISTERS for f in as_factors
            ):
                # In a plain product, order is free and a tighter gate replaces a looser one.
                kept = [f for f in as_factors if family != GATE or f[:3] != new[:3]]
                return self.product(sorted([*kept, new], key=lambda f: (f.source, f.op)))
        return self.product([*factors, new])
