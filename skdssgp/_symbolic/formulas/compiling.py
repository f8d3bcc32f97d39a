"""Compiling a formula to a linear program."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..._model.operators import ELEMENTARY, MAX_EXPONENT, N_REGISTERS, Instruction, Op
from ..._model.program import Program
from .algebra import TooLargeError
from .formula import ONE, Base, Call, Factor, Formula, Number, Term

# A higher whole power is shorter as `Op.POWER` than as a product.
_MAX_REPEATS = 3
_UNIT_OPS = {ONE: Op.ADD, Number(-1.0): Op.SUB}


class Logarithm(NamedTuple):
    """The ``input`` that holds the logarithm of another, less its ``mean``."""

    input: int
    mean: float


class Compiler:
    """Holds the ``code`` of a formula, and the ``places`` in it of the formula's `free_numbers`.

    A product of free powers of inputs that have ``logarithms`` becomes one exponential. Its
    coefficient then is its value at their geometric means, which hardly changes with the exponents:
    ``centres`` has the indices of such a coefficient and exponent, and the mean.
    """

    def __init__(
        self,
        formula: Formula,
        logarithms: Mapping[Any, Logarithm],
        has_power: bool = True,
        n_registers: int = N_REGISTERS,
    ) -> None:
        self._logarithms = logarithms
        self._has_power = has_power
        self.code: list[tuple[Op, int, int, float]] = []
        self.places: list[int] = []
        self.exponents: list[int] = []
        self.centres: list[tuple[int, int, float]] = []
        self._unwritten = list(range(n_registers - 1, 0, -1))
        self._released = list[int]()
        self._load_sum(formula, 0)

    def _index(self, number: Number) -> int:
        """Return the index of the next free number, or -1 if this one is fixed."""
        if not number.is_free:
            return -1
        self.places.append(0)
        return len(self.places) - 1

    def _emit(
        self, op: Op, r: int, source: int = 0, constant: float = 0.0, index: int = -1
    ) -> None:
        if index >= 0:
            self.places[index] = len(self.code)
        self.code.append((op, r, source, constant))

    def _register(self) -> int:
        """Return a register that is zero."""
        if self._unwritten:
            return self._unwritten.pop()
        if not self._released:
            raise TooLargeError
        self._emit(Op.LOAD, r := self._released.pop())
        return r

    def _release(self, source: int) -> None:
        if source < N_REGISTERS:
            self._released.append(source)

    def _load_sum(self, formula: Formula, r: int) -> None:
        for k, term in enumerate(formula):
            if not k or self._needs_no_register(term):
                self._add_term(term, r)
            else:
                self._add_term(term, own := self._register())
                self._emit(Op.ADD, r, own)
                self._release(own)

    @staticmethod
    def _needs_no_register(term: Term) -> bool:
        """Return whether `_add_term` only adds to its register, which else must be zero."""
        if len(term.factors) != 1 or term.factors[0].exponent != ONE:
            return False
        base = term.factors[0].base
        is_one_step = isinstance(base, Call) and len(base.function.template) == 1
        return term.coefficient != ONE or isinstance(base, int) or is_one_step

    def _operand(self, base: Base) -> int:
        """Return an input or a register with the value of a base, which the caller releases."""
        match base:
            case int(k) | (Term(Number(1.0, False), (Factor(int(k), Number(1.0, False)),)),):
                return N_REGISTERS + k
        self._load_base(base, r := self._register())
        return r

    def _load_base(self, base: Base, r: int) -> None:
        if isinstance(base, int):
            self._emit(Op.ADD, r, N_REGISTERS + base)
        elif isinstance(base, Call) and base.function.name in ELEMENTARY:
            op = ELEMENTARY[base.function.name].op
            self._emit(op, r, source := self._operand(base.arguments[0]))
            self._release(source)
        elif isinstance(base, Call):
            sources = [*map(self._operand, base.arguments)]
            registers = [r, *(self._register() for _ in range(base.function.n_registers - 1))]
            self.code += base.function.inlined(sources, registers, zeros=registers)
            for used in *sources, *registers[1:]:
                self._release(used)
        else:
            self._load_sum(base, r)

    def _load_power(self, base: Base, exponent: Number, r: int) -> None:
        if exponent == ONE:
            self._load_base(base, r)
        elif exponent == Number(0.5):
            self._emit(Op.SQRT, r, source := self._operand(base))
            self._release(source)
        else:
            index = self._index(exponent)
            self.exponents += [index] * exponent.is_free
            self._load_base(base, r)
            self._emit(Op.POWER, r, 0, exponent.value, index)

    def _split(self, exponent: Number) -> tuple[Number, int]:
        """Return a power to compute, and how often to multiply by it, or if negative to divide."""
        value, is_free = exponent
        if not is_free and not value % 1 and (abs(value) <= _MAX_REPEATS or not self._has_power):
            return ONE, int(value)
        if not is_free and value % 1 == 0.5 and (abs(value) < 1 or not self._has_power):
            return Number(0.5), int(2 * value)
        return exponent, 1

    def _add_term(self, term: Term, r: int) -> None:
        (coefficient, factors), index = term, self._index(term.coefficient)
        is_started = False
        logarithm = 0

        def include(source: int, times: int) -> None:
            nonlocal is_started
            # A fit that has diverged may leave any exponent at all.
            if abs(times) > 2 * MAX_EXPONENT:
                raise TooLargeError
            if not is_started and times > 0:
                op = _UNIT_OPS.get(coefficient, Op.ADD_SCALED)
                self._emit(op, r, source, coefficient.value, index)
                times -= 1
            elif not is_started:
                self._emit(Op.LOAD, r, 0, coefficient.value, index)
            is_started = True
            self.code += [(Op.MUL if times > 0 else Op.DIV, r, source, 0.0)] * abs(times)
            self._release(source)

        for base, exponent in factors:
            own, times = self._split(exponent)
            if exponent.is_free and index >= 0 and type(base) is int and base in self._logarithms:
                logarithm = logarithm or self._register()
                (k, mean) = self._logarithms[base]
                self.exponents.append(self._index(exponent))
                self.centres.append((index, self.exponents[-1], mean))
                self._emit(Op.ADD_SCALED, logarithm, N_REGISTERS + k, own.value, self.exponents[-1])
            elif not is_started and coefficient == ONE and times == 1:
                self._load_power(base, own, r)
                is_started = True
            elif own == ONE:
                include(self._operand(base), times)
            else:
                self._load_power(base, own, source := self._register())
                include(source, times)
        if logarithm:
            self._emit(Op.EXP, source := self._register(), logarithm)
            self._release(logarithm)
            include(source, 1)
        if not is_started:
            self._emit(Op.LOAD, r, 0, coefficient.value, index)


class WeightedProgram(NamedTuple):
    """The function ``intercept + weight * program``."""

    program: Program
    weight: float
    intercept: float


def whole_program(
    formula: Formula, has_power: bool = True, n_registers: int = N_REGISTERS
) -> Program:
    """Return the program of a formula."""
    return Program.of(Instruction(*i) for i in Compiler(formula, {}, has_power, n_registers).code)


def weighted_program(
    formula: Formula, has_power: bool, n_registers: int = N_REGISTERS
) -> WeightedProgram:
    """Return a formula as a model holds it, with no instruction for its intercept or scale."""
    intercept = sum(c.value for c, factors in formula if not factors)
    weight = 1.0
    terms = tuple(term for term in formula if term.factors)
    if len(terms) == 1:
        weight = terms[0].coefficient.value
        terms = (Term(ONE, terms[0].factors),)
    return WeightedProgram(whole_program(terms, has_power, n_registers), weight, float(intercept))
