"""The variables that terms are made of: features, and short programs such as ratios."""

import copy
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Self

import numpy as np

from .._glm.design import Products
from .._kernels.factors import (
    GATE_OVER,
    HINGE_OVER,
    LINEAR,
    MAX_BINS,
    NO_FACTOR,
    VARIABLE_SHIFT,
    add_terms,
    term_lengths,
    term_spreads,
)
from .._model.operators import N_REGISTERS, Instruction, Op
from .._model.program import Program
from .._training.prediction.packing import PackedFeatures
from .._training.preprocessing.problem import Problem
from .._training.sums import packed_programs
from .._utils.floats import bounded
from .._utils.typing import Floats, Floats32, Indices, Mask
from .terms import Term, as_array, factors_of, kind_of_factor

# For each kind of factor, the opcode that multiplies by it, and those that add it to a zero.
_OPCODES = (
    (Op.GATE_ABOVE, Op.ABOVE),
    (Op.GATE_BELOW, Op.BELOW),
    (Op.HINGE_ABOVE, Op.RAMP_ABOVE),
    (Op.HINGE_BELOW, Op.RAMP_BELOW),
    (Op.MUL, Op.ADD),
)


class Variable(NamedTuple):
    """A feature's index or a program, its thresholds, and the kinds of factor that it allows."""

    source: int | Program
    cuts: Floats
    kinds: tuple[bool, ...]

    @classmethod
    def of_term(cls, program: Program) -> Self:
        """Return a program as a variable whose own value is a term, and which is not searched."""
        return cls(program, np.zeros(1), (False,) * (LINEAR + 1))


def first_instructions(
    ops: Collection[Op], kind: int, source: int, cut: float = 0.0
) -> list[Instruction]:
    """Return the instructions that put a factor in register 0, while that is zero."""
    multiplying, adding = _OPCODES[kind]
    if adding in ops:
        return [Instruction(adding, 0, source, cut)]
    return [Instruction(Op.LOAD, 0, 0, 1.0), Instruction(multiplying, 0, source, cut)]


class VariableSet:
    """Some variables in the form that the kernels take. The features among them come first."""

    def __init__(self, variables: Sequence[Variable], ops: tuple[Op, ...]) -> None:
        self.variables = variables
        self.ops = ops
        self.features = [v.source for v in variables if isinstance(v.source, int)]
        self.n_cuts = np.array([len(v.cuts) for v in variables], np.int64)
        self.cuts = np.full((len(variables), MAX_BINS), np.inf, np.float32)
        for row, variable in zip(self.cuts, variables, strict=True):
            row[: len(variable.cuts)] = variable.cuts
        self.kinds = np.array([v.kinds for v in variables], bool).reshape(-1, len(_OPCODES))
        # Whether the function set lets each family of factors start a term, and then extend one.
        families = [_OPCODES[kind] for kind in (GATE_OVER, HINGE_OVER, LINEAR)]
        self.may_follow = np.array(
            [(first in ops or later in ops, later in ops) for later, first in families]
        ).T.copy()
        self._needs_load = np.array([first not in ops for _, first in _OPCODES], np.int64)
        sizes = [0 if isinstance(v.source, int) else len(v.source) for v in variables]
        self.sizes = np.array(sizes, np.int64)

    def __len__(self) -> int:
        return len(self.variables)

    def take(self, places: Indices) -> Self:
        """Return the variables at some ascending places."""
        return type(self)([self.variables[k] for k in places.tolist()], self.ops)

    def extended(self, programs: Sequence[Variable]) -> Self:
        """Return these variables followed by some that are programs."""
        more = type(self)(programs, self.ops)
        whole = copy.copy(self)
        whole.variables = [*self.variables, *programs]
        whole.n_cuts = np.concatenate([self.n_cuts, more.n_cuts])
        whole.cuts = np.concatenate([self.cuts, more.cuts])
        whole.kinds = np.concatenate([self.kinds, more.kinds])
        whole.sizes = np.concatenate([self.sizes, more.sizes])
        return whole

    def are_features(self, terms: Sequence[Term]) -> Mask:
        """Return for each term whether it is just the value of one feature."""
        first, second = as_array(terms).T[:2]
        is_line = (kind_of_factor(first) == LINEAR) & (second == NO_FACTOR)
        return is_line & (first >> VARIABLE_SHIFT < len(self.features))

    def reader(self, problem: Problem) -> Callable[[Indices], Floats32]:
        """Return a function that gives the variables on some rows, by variable and row."""
        features = PackedFeatures([problem.features[k] for k in self.features])
        programs = [v.source for v in self.variables if isinstance(v.source, Program)]
        packed = packed_programs(problem, programs) if programs else None

        def read(rows: Indices) -> Floats32:
            values = features.values(problem.table, rows, n_spare=len(programs))
            for chunk, _, outputs in packed.stream(problem.table, rows) if packed else ():
                values[len(self.features) :, chunk] = bounded(outputs)
            return values

        return read

    def values(self, problem: Problem, rows: Indices) -> Floats32:
        """Return the variables by variable and row."""
        return self.reader(problem)(rows)

    def outputs(self, values: Floats32, terms: Sequence[Term]) -> Products:
        """Return each term's output, for `values` on whole tiles of rows."""
        return Products(values, self.cuts, as_array(terms))

    def weighted(self, values: Floats32, terms: Sequence[Term], weights: Floats) -> Floats32:
        """Return for each row of weights the weighted sum of the terms' `outputs`."""
        sums = np.zeros((len(weights), values.shape[1]), np.float32)
        add_terms(
            values, self.cuts, as_array(terms), np.array(weights, np.float32, order="C"), sums
        )
        return sums

    def spreads(self, values: Floats32, terms: Sequence[Term]) -> Floats:
        """Return the standard deviation of each term's `outputs`."""
        spreads = np.empty(len(terms))
        term_spreads(values, self.cuts, as_array(terms), spreads)
        return spreads

    def lengths(self, terms: Sequence[Term]) -> Indices:
        """Return the number of instructions in each term's program."""
        lengths = np.empty(len(terms), np.int64)
        term_lengths(as_array(terms), self.sizes, self._needs_load, lengths)
        return lengths

    def _leading(self, factors: Sequence[int]) -> int:
        """Return the factor to compute first: a program's own value, if the term has one."""
        for factor in reversed(factors):
            if self.sizes[factor >> VARIABLE_SHIFT] and kind_of_factor(factor) == LINEAR:
                return factor
        return factors[0]

    def program(self, term: Term) -> Program:
        """Return a term as a program. Each variable that is a program gets unused registers."""
        others = factors_of(term)
        code = list[Instruction]()
        first = self._leading(others)
        others.remove(first)
        for factor in first, *others:
            source, cuts, _ = self.variables[factor >> VARIABLE_SHIFT]
            kind = kind_of_factor(factor)
            cut = float(cuts[factor % MAX_BINS])
            is_first = not code
            if isinstance(source, int):
                operand = N_REGISTERS + source
            elif is_first and kind == LINEAR:
                code += source.instructions
                continue
            else:
                used = {0, *(r for i in code for r in (i.target, i.source))}
                moved = source.on_registers([r for r in range(N_REGISTERS) if r not in used])
                code = [*code, *moved]
                operand = moved[-1].target
            if is_first:
                code += first_instructions(self.ops, kind, operand, cut)
            else:
                code.append(Instruction(_OPCODES[kind][0], 0, operand, cut))
        return Program.of(code)
