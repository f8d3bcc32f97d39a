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
        targets = {i.target for i in self.instructions}
        sources = {i.source for i in self.instructions if i.source < N_REGISTERS}
        return sorted({0} | targets | sources)

    def uses_only(self, ops: Collection[Op]) -> bool:
        """Return whether the program needs no opcodes but these, and loading constants."""
        return all(i.op in ops or i.op is Op.LOAD for i in self.instructions)

    def rounded(self) -> "Program":
        """Return the program with constants of three digits, except thresholds on inputs."""
        instructions = []
        for instruction in self.instructions:
            if instruction.op not in WITH_THRESHOLD or instruction.source < N_REGISTERS:
                instruction = instruction._replace(constant=significant(instruction.constant, 3))
            instructions.append(instruction)
        return Program(tuple(instructions))

    def shifted(self, first: int, by: int) -> "Program":
        """Return the program as it reads once ``by`` inputs are inserted before input ``first``."""
        return self.renumbered({k: k + by if k >= first else k for k in self.inputs})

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
        instructions = []
        for op, target, source, constant in self.instructions:
            if source >= N_REGISTERS:
                source = N_REGISTERS + inputs[source - N_REGISTERS]
            instructions.append(Instruction(op, target, source, constant))
        return Program(tuple(instructions))
