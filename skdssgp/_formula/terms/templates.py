"""A user's operator, as a small program that each call copies."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from ..._model.operators import N_REGISTERS, Instruction, Op
from ..._model.program import Program


class UserOperator(NamedTuple):
    """A named function of ``arity`` numbers. Input ``k`` of its ``template`` is argument ``k``."""

    name: str
    arity: int
    template: Program

    @property
    def n_registers(self) -> int:
        """The registers that a call overwrites, with the one for its result."""
        return len(self.template.registers)

    def inlined(
        self, sources: Sequence[int], registers: Sequence[int], zeros: Container[int] = ()
    ) -> list[Instruction]:
        """Return instructions that leave the result of a call in the first of the ``registers``.

        The arguments are in ``sources``, each a register or an input, and stay as they are. The
        first `n_registers` of the ``registers`` are cleared, unless they are among the ``zeros``.
        """
        used = registers[: self.n_registers]
        if len(sources) != self.arity or len(set(used) - set(sources)) < self.n_registers:
            raise ValueError(
                f"{self.name} needs {self.arity} sources and {self.n_registers} other registers; "
                f"got {list(sources)} and {list(registers)}."
            )
        code = [Instruction(Op.LOAD, register) for register in used if register not in zeros]
        for instruction in self.template.on_registers(used):
            if instruction.source >= N_REGISTERS:
                instruction = instruction._replace(source=sources[instruction.source - N_REGISTERS])
            code.append(instruction)
        return code
