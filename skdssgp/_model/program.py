"""An immutable linear program."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from .._utils.decimals import significant
from .operators import N_REGISTERS, WITH_CONSTANT, WITH_THRESHOLD, WITHOUT_OPERAND, Instruction, Op

# The most instructions in a program: 32 pages of 8.
MAX_LENGTH = 256


@dataclass(frozen=True)
class Program:
    """A sequence of effective instructions: each one can influence the output."""

    instructions: tuple[Instruction, ...]

    @classmethod
    def of(cls, instructions: Iterable[Instruction]) -> "Program":
        """Return the program without introns or unused fields, so that equal code is equal."""
        live = {0}
        kept = []
        for op, target, source, constant in reversed(list(instructions)):
            if target not in live:
                continue
            if op == Op.LOAD:
                live.remove(target)
            if op in WITHOUT_OPERAND:
                source = 0
            else:
                live.add(source)
            kept.append(Instruction(op, target, source, constant if op in WITH_CONSTANT else 0.0))
        return cls(tuple(reversed(kept)))

    @classmethod
    def of_input(cls, place: int) -> "Program":
        """Return the program whose output is one input."""
        return cls((Instruction(Op.ADD, 0, N_REGISTERS + place),))

    @cached_property
    def is_input(self) -> bool:
        """Whether the output is just one input."""
        return len(self) == 1 and self.instructions[0].op is Op.ADD and bool(self.inputs)

    def __len__(self) -> int:
        return len(self.instructions)

    @cached_property
    def inputs(self) -> set[int]:
        """The indices of the inputs that the program reads."""
        return {i.source - N_REGISTERS for i in self.instructions if i.source >= N_REGISTERS}

    @property
    def registers(self) -> list[int]:
        """The registers that the program reads or writes, in order."""
        return sorted({0, *(r for i in self.instructions for r in i[1:3] if r < N_REGISTERS)})

    def uses_only(self, ops: Collection[Op]) -> bool:
        """Return whether the program needs no opcodes but these, and loading constants."""
        return all(i.op in ops or i.op is Op.LOAD for i in self.instructions)

    def rounded(self) -> "Program":
        """Return the program with constants of three digits, except thresholds on inputs."""
        return Program(
            tuple(
                i
                if i.op in WITH_THRESHOLD and i.source >= N_REGISTERS
                else i._replace(constant=significant(i.constant, 3))
                for i in self.instructions
            )
        )

    def shifted(self, first: int, by: int) -> "Program":
        """Return the program as it reads once ``by`` inputs are inserted before input ``first``."""
        return self.renumbered({k: k + by * (k >= first) for k in self.inputs})

    def on_registers(self, registers: Sequence[int]) -> list[Instruction]:
        """Return the instructions, with their registers replaced by the first of these."""
        moved = dict(zip(self.registers, registers, strict=False))
        return [
            i._replace(target=moved[i.target], source=moved.get(i.source, i.source))
            for i in self.instructions
        ]

    def renumbered(self, inputs: Mapping[int, int]) -> "Program":
        """Return the program that reads input ``inputs[k]`` where this one reads input ``k``."""
        if all(inputs[k] == k for k in self.inputs):
            return self
        return Program(
            tuple(
                Instruction(op, target, inputs[source - N_REGISTERS] + N_REGISTERS, constant)
                if source >= N_REGISTERS
                else Instruction(op, target, source, constant)
                for op, target, source, constant in self.instructions
            )
        )
