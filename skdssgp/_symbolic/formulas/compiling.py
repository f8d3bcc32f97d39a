"""Compiling a formula to a linear program."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..._model.operators import ELEMENTARY, MAX_EXPONENT, N_REGISTERS, Instruction, Op
from ..._model.program import Program
from .formula import (
    HALF,
    MINUS_ONE,
    ONE,
    Base,
    Call,
    Formula,
    Number,
    Term,
    TooLargeError,
    from_factors,
    intercept_of,
    unwrapped,
    varying_terms,
)

# A higher whole power is shorter as `Op.POWER` than as a product.
_MAX_REPEATS = 3
_UNIT_OPS = {ONE: Op.ADD, MINUS_ONE: Op.SUB}


class Logarithm(NamedTuple):
    """The ``input`` that holds the logarithm of another, less its ``mean``."""

    input: int
    mean: float


class Compiler:
    """Holds the ``code`` of a formula, and the ``places`` in it of the formula's free numbers.

    ``exponents`` has the indices of those free numbers that are exponents.

    A product of free powers of inputs that have ``logarithms`` becomes one exponential. Its
    coefficient then is its value at their geometric means, which hardly changes with the exponents.
    For each such power, ``centres`` has the coefficient's index, the exponent's, and the mean.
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
        self._load_sum(formula, register=0)

    def _next_index(self, number: Number) -> int | None:
        """Return the index of a number among the free ones, or None if it is exact."""
        if not number.is_free:
            return None
        self.places.append(0)
        return len(self.places) - 1

    def _emit(
        self, op: Op, target: int, source: int = 0, value: float = 0.0, index: int | None = None
    ) -> None:
        """Append an instruction, whose ``value`` is the free number of any ``index``."""
        if index is not None:
            self.places[index] = len(self.code)
        self.code.append((op, target, source, value))

    def _new_register(self) -> int:
        """Return a register that is zero."""
        if self._unwritten:
            return self._unwritten.pop()
        if not self._released:
            raise TooLargeError
        register = self._released.pop()
        self._emit(Op.LOAD, register)
        return register

    def _release(self, source: int) -> None:
        if source < N_REGISTERS:
            self._released.append(source)

    def _apply(self, op: Op, target: int, source: int) -> None:
        """Append the last instruction that reads a source."""
        self._emit(op, target, source)
        self._release(source)

    def _load_sum(self, formula: Formula, register: int) -> None:
        for k, term in enumerate(formula):
            if k == 0 or self._needs_no_register(term):
                self._add_term(term, register)
            else:
                spare = self._new_register()
                self._add_term(term, spare)
                self._apply(Op.ADD, register, spare)

    @staticmethod
    def _needs_no_register(term: Term) -> bool:
        """Return whether `_add_term` only adds to its register, which else must be zero."""
        if len(term.factors) != 1 or term.factors[0].exponent != ONE:
            return False
        base = term.factors[0].base
        is_one_step = isinstance(base, Call) and len(base.function.template) == 1
        return term.coefficient != ONE or isinstance(base, int) or is_one_step

    def _operand(self, base: Base, exponent: Number = ONE) -> int:
        """Return an input or a register with the value of a power, which the caller releases."""
        inner = unwrapped(base)
        if isinstance(inner, int) and exponent == ONE:
            return N_REGISTERS + inner
        register = self._new_register()
        self._load_power(base, exponent, register)
        return register

    def _load_base(self, base: Base, register: int) -> None:
        if isinstance(base, int):
            self._emit(Op.ADD, register, N_REGISTERS + base)
        elif not isinstance(base, Call):
            self._load_sum(base, register)
        elif base.function.name in ELEMENTARY:
            op = ELEMENTARY[base.function.name].op
            self._apply(op, register, self._operand(base.arguments[0]))
        else:
            sources = [self._operand(argument) for argument in base.arguments]
            spares = [self._new_register() for _ in range(base.function.n_registers - 1)]
            registers = [register, *spares]
            self.code += base.function.inlined(sources, registers, zeros=registers)
            for source in sources + spares:
                self._release(source)

    def _load_power(self, base: Base, exponent: Number, register: int) -> None:
        if exponent == ONE:
            self._load_base(base, register)
        elif exponent == HALF:
            self._apply(Op.SQRT, register, self._operand(base))
        else:
            index = self._next_index(exponent)
            if index is not None:
                self.exponents.append(index)
            self._load_base(base, register)
            self._emit(Op.POWER, register, value=exponent.value, index=index)

    def _split(self, exponent: Number) -> tuple[Number, int]:
        """Return a power to compute, and how often to multiply by it, or if negative to divide."""
        value, is_free = exponent
        if not is_free:
            if value % 1 == 0 and (abs(value) <= _MAX_REPEATS or not self._has_power):
                return ONE, int(value)
            if value % 1 == 0.5 and (abs(value) < 1 or not self._has_power):
                return HALF, int(2 * value)
        return exponent, 1

    def _add_term(self, term: Term, register: int) -> None:
        coefficient = term.coefficient
        index = self._next_index(coefficient)
        is_started = False
        # The register that sums the logarithms. Register 0 holds the result, so it means none.
        log_sum = 0

        def multiply_by(source: int, times: int) -> None:
            nonlocal is_started
            # A fit that has diverged may leave any exponent at all.
            if abs(times) > 2 * MAX_EXPONENT:
                raise TooLargeError
            if not is_started and times > 0:
                op = _UNIT_OPS.get(coefficient, Op.ADD_SCALED)
                self._emit(op, register, source, value=coefficient.value, index=index)
                times -= 1
            elif not is_started:
                self._emit(Op.LOAD, register, value=coefficient.value, index=index)
            is_started = True
            self.code += [(Op.MUL if times > 0 else Op.DIV, register, source, 0.0)] * abs(times)
            self._release(source)

        for base, exponent in term.factors:
            computed, times = self._split(exponent)
            has_logarithm = isinstance(base, int) and base in self._logarithms
            if has_logarithm and exponent.is_free and index is not None:
                log_sum = log_sum or self._new_register()
                logarithm = self._logarithms[base]
                self.exponents.append(len(self.places))
                self.centres.append((index, len(self.places), logarithm.mean))
                self._emit(
                    Op.ADD_SCALED,
                    log_sum,
                    source=N_REGISTERS + logarithm.input,
                    value=exponent.value,
                    index=self._next_index(exponent),
                )
            elif not is_started and coefficient == ONE and times == 1:
                self._load_power(base, computed, register)
                is_started = True
            else:
                multiply_by(self._operand(base, computed), times)
        if log_sum:
            exponential = self._new_register()
            self._apply(Op.EXP, exponential, log_sum)
            multiply_by(exponential, times=1)
        if not is_started:
            self._emit(Op.LOAD, register, value=coefficient.value, index=index)


class WeightedProgram(NamedTuple):
    """The function ``intercept + weight * program``."""

    program: Program
    weight: float
    intercept: float


def whole_program(
    formula: Formula, has_power: bool = True, n_registers: int = N_REGISTERS
) -> Program:
    """Return the program of a formula. Without ``has_power``, powers are written as products."""
    code = Compiler(formula, {}, has_power, n_registers).code
    return Program.of(Instruction(*fields) for fields in code)


def weighted_program(
    formula: Formula, has_power: bool = True, n_registers: int = N_REGISTERS
) -> WeightedProgram:
    """Return a formula as a model holds it, with no instruction for its intercept or scale."""
    weight = 1.0
    terms = varying_terms(formula)
    if len(terms) == 1:
        weight = terms[0].coefficient.value
        terms = from_factors(terms[0].factors)
    program = whole_program(terms, has_power, n_registers)
    return WeightedProgram(program, weight, intercept_of(formula))
