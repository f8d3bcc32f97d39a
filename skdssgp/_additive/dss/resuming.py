"""What a warm start under the log loss takes from the last fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._model.operators import N_REGISTERS, Instruction, Op
from ..._model.program import Program
from ..._model.state import ChainState, WarmStartState, merged_warm_starts


def _terms_within(program: Program) -> Iterator[Program]:
    """Yield the evolved terms of a program that holds a whole sum, as before format version 7.

    Each was run on register 1, and then added to register 0.
    """
    code = list[Instruction]()
    for op, target, source, constant in program.instructions:
        if target:
            code.append(Instruction(op, 0, source if source >= N_REGISTERS else 0, constant))
        elif op is Op.ADD_SCALED and source == 1:
            yield Program.of(code[code[:1] == [Instruction(Op.LOAD, 0)] :])
            code = []


def as_terms(starts: Sequence[WarmStartState]) -> Sequence[WarmStartState]:
    """Return at most one state, whose programs are terms on its features."""

    def terms(start: WarmStartState) -> tuple[Program, ...]:
        if not isinstance(start, ChainState):
            return start.programs
        found = (term for program in start.programs for term in _terms_within(program))
        return tuple(t for t in found if t.inputs and max(t.inputs) < len(start.features))

    return merged_warm_starts([replace(start, programs=terms(start)) for start in starts])
