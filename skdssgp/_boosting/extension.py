"""Extending programs by the gate, hinge or factor with the greatest gain."""

from collections.abc import Sequence

import numpy as np

from .._evolution.primitives import PrimitiveSet
from .._kernels.extension import GATE, HINGE, PRODUCT, best_extensions, find_bins
from .._model.features import Feature, NumericFeature
from .._model.operators import N_REGISTERS, Instruction, Op
from .._model.program import Program
from .._utils.typing import Floats, Indices
from .params import CandidateParams, LengthPenalty
from .working_set import WorkingSet

# The empty program stands for the constant 1 here.
ROOT = Program(())
_FAMILIES = {
    GATE: (Op.GATE_ABOVE, Op.GATE_BELOW),
    HINGE: (Op.HINGE_ABOVE, Op.HINGE_BELOW),
    PRODUCT: (Op.MUL, Op.MUL),
}
# On a register that is zero, these give what the multiplying opcodes give on one.
_FIRST_FORM = {
    Op.GATE_ABOVE: Op.ABOVE,
    Op.GATE_BELOW: Op.BELOW,
    Op.HINGE_ABOVE: Op.RAMP_ABOVE,
    Op.HINGE_BELOW: Op.RAMP_BELOW,
    Op.MUL: Op.ADD,
}
_FACTOR_FORM = {first_form: op for op, first_form in _FIRST_FORM.items()}
# An input that goes this many times its scale from its centre has a heavy tail on that side.
HEAVY_TAIL = 30
_TAILS_READ: dict[Op, tuple[int, ...]] = {
    **dict.fromkeys((Op.ABOVE, Op.BELOW, Op.GATE_ABOVE, Op.GATE_BELOW), ()),
    **dict.fromkeys((Op.RAMP_ABOVE, Op.HINGE_ABOVE), (0,)),
    **dict.fromkeys((Op.RAMP_BELOW, Op.HINGE_BELOW), (1,)),
}


def _tail_lengths(f: Feature) -> tuple[float, float]:
    """Return how far a feature reaches above zero, and below."""
    if not isinstance(f, NumericFeature):
        return 0.0, 0.0
    return (f.high - f.centre) / f.scale, (f.centre - f.low) / f.scale


class TermExtender:
    """Bins a working set once, and finds the best extensions of programs from histograms."""

    def __init__(self, rows: WorkingSet, primitives: PrimitiveSet, ops: tuple[Op, ...]) -> None:
        self.rows, self.primitives, self.ops = rows, primitives, ops
        space, packed = rows.workspace, primitives.packed
        self._bins = np.empty((len(rows), space.n_inputs), np.uint8)
        totals = np.zeros((len(packed.cuts) + space.n_inputs, 2))
        find_bins(space.memory, space.stride, packed, self._bins, totals)
        self._levels = totals[:, 1] / np.maximum(totals[:, 0], 1)
        features = rows.problem.features
        self._allowed = np.tile(
            [first in ops for first, _ in _FAMILIES.values()], (len(features), 1)
        )
        # A hinge on the values of categories is hard to read, and a gate names them.
        if Op.GATE_ABOVE in ops:
            self._allowed[:, HINGE] &= [isinstance(f, NumericFeature) for f in features] or False
        # Without gates, a heavy tail is better than not using the input at all.
        limit = HEAVY_TAIL if Op.GATE_ABOVE in ops else np.inf
        self._light_tails = (
            np.array([_tail_lengths(f) for f in rows.problem.features]).reshape(-1, 2) <= limit
        )

    def avoids_heavy_tails(self, program: Program) -> bool:
        """Return whether the program reads no heavy tail, where one row could outweigh all."""
        return all(
            self._light_tails[source - N_REGISTERS, side]
            and (op not in _TAILS_READ or self._allowed[source - N_REGISTERS, HINGE])
            for op, _, source, _ in program.instructions
            if source >= N_REGISTERS
            for side in _TAILS_READ.get(op, (0, 1))
        )

    def product(self, factors: Sequence[Instruction]) -> Program:
        """Return the program of these instructions; the first may multiply an implied 1."""
        if not factors or factors[0].target or factors[0].op not in _FIRST_FORM:
            return Program.of(factors)
        if (first_form := _FIRST_FORM[factors[0].op]) in self.ops:
            return Program.of([factors[0]._replace(op=first_form), *factors[1:]])
        return Program.of([Instruction(Op.LOAD, 0, 0, 1.0), *factors])

    def without(self, program: Program, place: int) -> Program:
        """Return the program with one instruction removed."""
        return self.product(program.instructions[:place] + program.instructions[place + 1 :])

    def extend(
        self,
        parents: Sequence[Program],
        in_model: Sequence[bool],
        subset: Indices,
        gradients: Floats,
        hessians: Floats,
        ridge: float,
        params: CandidateParams,
    ) -> dict[Program, float]:
        """Return extended programs and their gains.

        Each parent gets its best gate, hinge and factor. The root, which starts new terms, gets
        those on several inputs.
        """
        outputs = self.rows.outputs(parents).take(subset, axis=1)
        outputs[[not len(parent) for parent in parents]] = 1
        shape = len(parents), self._bins.shape[1], len(_FAMILIES)
        gains, choices = np.zeros(shape), np.zeros(shape, np.int64)
        best_extensions(
            self._bins,
            self._levels,
            self._light_tails,
            self.primitives.packed,
            subset,
            gradients,
            hessians,
            outputs,
            np.array(in_model, bool),
            float(ridge),
            np.empty(4 * len(self._levels)),
            np.empty(5),
            gains,
            choices,
        )
        gains = np.where(self._allowed & np.isfinite(gains), gains, 0)
        ranked = np.argsort(-gains, axis=1, kind="stable")[:, : params.n_new_inputs].tolist()
        options = [
            (float(gains[p, k, family]), p, family, k)
            for p, parent in enumerate(parents)
            for inputs in ranked[p][: 1 if len(parent) else params.n_new_inputs]
            for family, k in enumerate(inputs)
        ]
        options.sort(
            key=lambda option: -option[0] / LengthPenalty.cost(len(parents[option[1]]) + 1)
        )
        return {
            self._child(parents[p], family, k, int(choices[p, k, family])): gain
            for gain, p, family, k in options[: params.n_children]
            if gain > 0
        }

    def _child(self, parent: Program, family: int, k: int, choice: int) -> Program:
        """Return the parent times a gate, hinge or factor on input ``k``."""
        cut, below = divmod(choice, 2)
        constant = 0.0 if family == PRODUCT else float(self.primitives.cuts[k][cut])
        new = Instruction(_FAMILIES[family][below], 0, N_REGISTERS + k, constant)
        factors = list(parent.instructions)
        if factors and factors[0].op in _FACTOR_FORM:
            as_factors = [factors[0]._replace(op=_FACTOR_FORM[factors[0].op]), *factors[1:]]
            if all(
                f.op in _FIRST_FORM and not f.target and f.source >= N_REGISTERS for f in as_factors
            ):
                # In a plain product, order is free and a tighter gate replaces a looser one.
                kept = [f for f in as_factors if family != GATE or f[:3] != new[:3]]
                return self.product(sorted([*kept, new], key=lambda f: (f.source, f.op)))
        return self.product([*factors, new])
