"""Arithmetic on formulas, whose results are in a normal form.

Like terms and like factors are joined, zeros are dropped, and both are sorted. A sum that is the
base of a power has a term with a fixed coefficient, since its scale could not be fitted.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._formula.terms.templates import UserOperator
from ..._model.arithmetic import run_program
from ..._model.operators import ELEMENTARY, N_REGISTERS, OPERATORS, Instruction, Op
from ..._model.program import Program
from .formula import ONE, Base, Call, Factor, Formula, Number, Term, all_factors, factor_shape

# A program can double its formula with each instruction.
_MAX_FACTORS = 100


class TooLargeError(Exception):
    """A formula has too many parts, or numbers that are too large, to be a program."""


def _built_in(name: str, *ops: Op) -> UserOperator:
    sources = [N_REGISTERS + k for k, op in enumerate(ops) if OPERATORS[op].reads_operand]
    code = (Instruction(op, 0, N_REGISTERS + k) for k, op in enumerate(ops))
    return UserOperator(name, len(sources), Program.of(code))


# A square root is a power here.
_ELEMENTARY = {name: _built_in(name, row.op) for name, row in ELEMENTARY.items() if name != "sqrt"}
LOG, EXP, SIN, COS, TANH = (_ELEMENTARY[name] for name in ("log", "exp", "sin", "cos", "tanh"))
ABS, MIN, MAX = (_built_in(op.name.lower(), Op.ADD, op) for op in (Op.ABS, Op.MIN, Op.MAX))
# Whether the argument is positive, and its positive part.
STEP, HINGE = _built_in("compare", Op.ABOVE), _built_in("hinge", Op.RAMP_ABOVE)
# The functions that a user can write by name.
NAMED = {**_ELEMENTARY, "abs": ABS, "min": MIN, "max": MAX}
BUILT_IN = *NAMED.values(), STEP, HINGE


def constant(value: float, is_free: bool = True) -> Formula:
    """Return a number as a formula."""
    return (Term(Number(value, is_free)),) if value else ()


def of_base(base: Base, exponent: Number = ONE) -> Formula:
    """Return the formula that is one factor."""
    return (Term(ONE, (Factor(base, exponent),)),)


def _plus(a: Number, b: Number) -> Number:
    return Number(a.value + b.value, a.is_free or b.is_free)


def _times(a: Number, b: Number) -> Number:
    return Number(a.value * b.value, a.is_free or b.is_free)


def _factor_order(factor: Factor) -> tuple[bool, bool, str]:
    # Starting with a call or a sum, and not with a divisor, saves an instruction.
    return factor.exponent.value < 0, isinstance(factor.base, int), factor_shape(factor)


def add(*formulas: Formula) -> Formula:
    """Return a sum."""
    sums: dict[tuple[Factor, ...], Number] = {}
    for formula in formulas:
        for coefficient, factors in formula:
            sums[factors] = _plus(sums[factors], coefficient) if factors in sums else coefficient
    terms = [Term(c, factors) for factors, c in sums.items() if c.value]
    if len(terms) > 1:
        terms.sort(key=lambda term: [*map(factor_shape, term.factors)])
    return tuple(terms)


def scaled(formula: Formula, by: Number) -> Formula:
    """Return a formula times a number."""
    return tuple(Term(_times(c, by), factors) for c, factors in formula) if by.value else ()


def _as_term(formula: Formula) -> Term:
    """Return a formula that is not zero as one term."""
    if len(formula) == 1:
        return formula[0]
    if not all(c.is_free for c, _ in formula):
        return Term(ONE, (Factor(formula),))
    (first, factors), *others = formula
    unit = Term(Number(math.copysign(1, first.value)), factors)
    rest = scaled(tuple(others), Number(1 / abs(first.value)))
    return Term(Number(abs(first.value), True), (Factor((unit, *rest)),))


def multiply(*formulas: Formula) -> Formula:
    """Return a product. Sums stay in their brackets, unless the other factors are numbers.

    So does one whose exact coefficients a free factor ties together, as in ``c * (1 - exp(-x))``.
    """
    if not all(formulas):
        return ()
    coefficient = ONE
    exponents = dict[Base, Number]()
    logarithms = list[Formula]()
    for own, factors in map(_as_term, formulas):
        coefficient = _times(coefficient, own)
        for base, exponent in factors:
            if isinstance(base, Call) and base.function == EXP:
                logarithms.append(scaled(base.arguments[0], exponent))
            else:
                exponents[base] = (
                    _plus(exponents[base], exponent) if base in exponents else exponent
                )
    if logarithm := add(*logarithms):
        exponents[Call(EXP, (logarithm,))] = ONE
    kept = [Factor(base, exponent) for base, exponent in exponents.items() if exponent.value]
    if len(kept) == 1 and kept[0].exponent == ONE and not isinstance(kept[0].base, int | Call):
        n_tied = sum(not c.is_free for c, _ in kept[0].base)
        if not coefficient.is_free or n_tied < 2:
            return scaled(kept[0].base, coefficient)
    return (Term(coefficient, tuple(sorted(kept, key=_factor_order))),)


def power(formula: Formula, exponent: Number) -> Formula:
    """Return a power. The root of a square is taken to be the number itself, whatever its sign."""
    if exponent == ONE or (not formula and exponent.value > 0):
        return formula
    if not formula or not exponent.value:
        return constant(1.0, False)
    (value, is_free), factors = _as_term(formula)
    is_whole = exponent.value.is_integer()
    if abs(exponent.value * math.log(abs(value) or 1.0)) > 600 or not value:
        raise TooLargeError
    number = Number((value if is_whole else abs(value)) ** exponent.value, is_free)
    raised = tuple(Factor(base, _times(own, exponent)) for base, own in factors)
    return multiply((Term(number, raised),))


def _exponential(formula: Formula) -> Formula:
    """Return ``exp``, without a constant or a plain logarithm in its argument."""
    factors = list[Formula]()
    rest = list[Term]()
    for term in formula:
        match term:
            case (Number(value), ()):
                factors.append(power(constant(math.e), Number(value)))
            case (c, (Factor(Call(function, (inner,)), own),)) if function == LOG and own == ONE:
                factors.append(power(inner, c))
            case _:
                rest.append(term)
    return multiply(*factors, of_base(Call(EXP, (tuple(rest),))))


def _odd_or_even(function: UserOperator, formula: Formula) -> Formula:
    """Return ``sin``, ``cos`` or ``tanh`` with a positive first term, and the least phase."""
    sign = math.copysign(1, next(c.value for c, factors in formula if factors))
    formula = scaled(formula, Number(sign))
    sign = 1.0 if function == COS else sign
    if function != TANH and (n := round(sum(c.value for c, f in formula if not f) / math.pi)):
        formula = add(formula, constant(-n * math.pi))
        sign = -sign if n % 2 else sign
    return scaled(of_base(Call(function, (formula,))), Number(sign))


def call(function: UserOperator, *arguments: Formula) -> Formula:
    """Return a function of some formulas."""
    if not all(math.isfinite(c.value) for argument in arguments for c, _ in argument):
        raise TooLargeError
    if not any(term.factors for argument in arguments for term in argument):
        values = [np.float64(sum(c.value for c, _ in argument)) for argument in arguments]
        return constant(float(run_program(function.template, dict(enumerate(values)))))
    match function, arguments:
        case _, ((Term(c, factors),),) if function == LOG and c != ONE:
            size = constant(math.log(abs(c.value)))
            return add(size, of_base(Call(LOG, ((Term(ONE, factors),),))))
    if function in (SIN, COS, TANH):
        return _odd_or_even(function, *arguments)
    return _exponential(*arguments) if function == EXP else of_base(Call(function, arguments))


def normalised(formula: Formula) -> Formula:
    """Return a formula in the normal form."""

    def plain(base: Base) -> Formula:
        if isinstance(base, Call):
            return call(base.function, *map(normalised, base.arguments))
        return of_base(base) if isinstance(base, int) else normalised(base)

    return add(
        *(
            multiply(
                (Term(c, tuple(f for f in factors if isinstance(f.base, int))),),
                *(power(plain(b), p) for b, p in factors if p.value and not isinstance(b, int)),
            )
            for c, factors in formula
            if c.value
        )
    )


def _lifted(value: Any) -> Formula:
    return value if isinstance(value, tuple) else constant(float(value))


def _unguarded(formula: Formula) -> Formula:
    match formula:
        case (Term(c, (Factor(Call(function, (inner,)), own),)),) if function == ABS and own == ONE:
            return scaled(inner, c)
    return formula


class _FormulaArithmetic:
    """What `Operator.formula` takes as ``g``, to compute with formulas and without guards."""

    def apply(self, name: str, a: Formula) -> Formula:
        if name == "sqrt":
            return self.pow(a, self.number(0.5))
        return call(NAMED[name], _unguarded(a) if name == "log" else a)

    def abs(self, a: Formula) -> Formula:
        return call(ABS, a)

    def min(self, a: Formula, b: Formula) -> Formula:
        return call(MIN, a, b)

    def max(self, a: Formula, b: Formula) -> Formula:
        return call(MAX, a, b)

    def number(self, value: float) -> Formula:
        return constant(float(value), bool(2 * value % 1))

    def add(self, a: Formula, b: Formula) -> Formula:
        return add(a, b)

    def sub(self, a: Any, b: Any) -> Formula:
        return add(_lifted(a), scaled(_lifted(b), Number(-1.0)))

    def mul(self, a: Any, b: Formula) -> Formula:
        return multiply(_lifted(a), b)

    def div(self, a: Formula, b: Formula) -> Formula:
        return multiply(a, power(b, Number(-1.0)))

    def pow(self, a: Formula, b: Formula) -> Formula:
        a = _unguarded(a)
        exponent = b[0].coefficient if b else Number(0.0)
        factors = a[0].factors if exponent.value % 1 and len(a) == 1 else ()
        if any(own.value * exponent.value % 2 == 1 for _, own in factors):
            return of_base(a, exponent)  # `power` would lose the absolute value
        return power(a, exponent)

    def nonzero(self, a: Formula) -> Formula:
        return a

    def clip(self, a: Formula, low: float, high: float) -> Formula:
        return a

    def above(self, a: Formula, threshold: float, value: Formula) -> Formula:
        return multiply(value, call(STEP, self.sub(a, threshold)))

    def below(self, a: Formula, threshold: float, value: Formula) -> Formula:
        return multiply(value, self.sub(self.number(1), call(STEP, self.sub(a, threshold))))

    def excess(self, a: Any, b: Any) -> Formula:
        return call(HINGE, self.sub(a, b))


def formula_of(program: Program, inputs: Mapping[int, Formula] | None = None) -> Formula:
    """Return a program as a formula with free numbers. ``inputs`` may stand in for its own."""
    registers = [Formula()] * N_REGISTERS
    arithmetic = _FormulaArithmetic()
    for op, target, source, c in program.instructions:
        k = source - N_REGISTERS
        v = registers[source] if k < 0 else inputs[k] if inputs else of_base(k)
        registers[target] = _lifted(OPERATORS[op].formula(arithmetic, registers[target], v, c))
        if sum(1 for _ in all_factors(registers[target])) > _MAX_FACTORS:
            raise TooLargeError
    return registers[0]
