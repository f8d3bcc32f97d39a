"""Arithmetic on formulas, whose results are in a normal form.

Like terms and like factors are joined, zeros are dropped, and both are sorted. A sum that is the
base of a power has a term with an exact coefficient, since its scale could not be fitted.
"""

import math

import numpy as np

from ..._formula.terms.templates import UserOperator
from ..._model.arithmetic import run_program
from ..._model.operators import ELEMENTARY, N_REGISTERS, OPERATORS, Instruction, Op
from ..._model.program import Program
from .formula import (
    MINUS_ONE,
    ONE,
    Base,
    Call,
    Factor,
    Formula,
    Number,
    Product,
    Term,
    TooLargeError,
    factor_shape,
    free,
    from_base,
    from_factors,
    function_of,
    inner_formulas,
    intercept_of,
    map_inner,
    unwrapped,
    varying_terms,
)

# A power whose logarithm is larger than this is close to overflowing.
_MAX_LOGARITHM = 600


def _built_in(name: str, *ops: Op) -> UserOperator:
    """Return the function that applies each operator in turn to its next argument."""
    arity = sum(OPERATORS[op].reads_operand for op in ops)
    code = (Instruction(op, 0, N_REGISTERS + k) for k, op in enumerate(ops))
    return UserOperator(name, arity, Program.of(code))


# The functions that a user can write by name. A square root is a power here.
NAMED = {name: _built_in(name, row.op) for name, row in ELEMENTARY.items() if name != "sqrt"}
NAMED |= {
    op.name.lower(): _built_in(op.name.lower(), Op.ADD, op) for op in (Op.ABS, Op.MIN, Op.MAX)
}
LOG = NAMED["log"]
EXP = NAMED["exp"]
SIN = NAMED["sin"]
COS = NAMED["cos"]
TANH = NAMED["tanh"]
ABS = NAMED["abs"]
MIN = NAMED["min"]
MAX = NAMED["max"]
# 1 if the argument is positive, and else 0.
STEP = _built_in("compare", Op.ABOVE)
# The argument if it is positive, and else 0.
HINGE = _built_in("hinge", Op.RAMP_ABOVE)
BUILT_IN = *NAMED.values(), STEP, HINGE


def constant(value: float, is_free: bool = True) -> Formula:
    """Return a number as a formula."""
    return (Term(Number(float(value), is_free)),) if value else ()


def _plus(a: Number, b: Number) -> Number:
    return Number(a.value + b.value, a.is_free or b.is_free)


def _times(a: Number, b: Number) -> Number:
    return Number(a.value * b.value, a.is_free or b.is_free)


def sign_of(value: float) -> Number:
    """Return an exact 1 or -1."""
    return Number(math.copysign(1, value))


def _factor_order(factor: Factor) -> tuple[bool, bool, str]:
    # Starting with a call or a sum, and not with a divisor, saves an instruction.
    return factor.exponent.value < 0, isinstance(factor.base, int), factor_shape(factor)


def add(*formulas: Formula) -> Formula:
    """Return a sum."""
    sums: dict[Product, Number] = {}
    for formula in formulas:
        for coefficient, factors in formula:
            sums[factors] = _plus(sums[factors], coefficient) if factors in sums else coefficient
    terms = [Term(total, factors) for factors, total in sums.items() if total.value]
    if len(terms) > 1:
        terms.sort(key=lambda term: list(map(factor_shape, term.factors)))
    return tuple(terms)


def scaled(formula: Formula, by: Number) -> Formula:
    """Return a formula times a number."""
    if not by.value:
        return ()
    return tuple(Term(_times(coefficient, by), factors) for coefficient, factors in formula)


def _as_term(formula: Formula) -> Term:
    """Return a formula that is not zero as one term."""
    if len(formula) == 1:
        return formula[0]
    if not all(term.coefficient.is_free for term in formula):
        return Term(ONE, (Factor(formula),))
    first, factors = formula[0]
    size = abs(first.value)
    anchor = Term(sign_of(first.value), factors)
    others = scaled(formula[1:], Number(1 / size))
    return Term(free(size), (Factor((anchor, *others)),))


def multiply(*formulas: Formula) -> Formula:
    """Return a product. Sums stay in their brackets, unless the other factors are numbers.

    So does one whose exact coefficients a free factor ties together, as in ``c * (1 - exp(-x))``.
    """
    if not all(formulas):
        return ()
    coefficient = ONE
    exponents = dict[Base, Number]()
    logarithms = list[Formula]()
    for term in map(_as_term, formulas):
        coefficient = _times(coefficient, term.coefficient)
        for base, exponent in term.factors:
            if isinstance(base, Call) and base.function == EXP:
                logarithms.append(scaled(base.arguments[0], exponent))
            elif base in exponents:
                exponents[base] = _plus(exponents[base], exponent)
            else:
                exponents[base] = exponent
    if logarithm := add(*logarithms):
        exponents[Call(EXP, (logarithm,))] = ONE
    factors = [Factor(base, exponent) for base, exponent in exponents.items() if exponent.value]
    if len(factors) == 1:
        base, exponent = factors[0]
        if exponent == ONE and not isinstance(base, int | Call):
            n_exact = sum(not term.coefficient.is_free for term in base)
            if not coefficient.is_free or n_exact < 2:
                return scaled(base, coefficient)
    return (Term(coefficient, tuple(sorted(factors, key=_factor_order))),)


def power(formula: Formula, exponent: Number) -> Formula:
    """Return a power. The root of a square is taken to be the number itself, whatever its sign."""
    if exponent == ONE or (not formula and exponent.value > 0):
        return formula
    if not formula or not exponent.value:
        return (Term(ONE),)
    (value, is_free), factors = _as_term(formula)
    if not value or abs(exponent.value * math.log(abs(value))) > _MAX_LOGARITHM:
        raise TooLargeError
    if not exponent.value.is_integer():
        value = abs(value)
    raised = tuple(Factor(base, _times(inner, exponent)) for base, inner in factors)
    return multiply((Term(Number(value**exponent.value, is_free), raised),))


def reciprocal(formula: Formula) -> Formula:
    """Return 1 over a formula."""
    return power(formula, MINUS_ONE)


def _exponential(argument: Formula) -> Formula:
    """Return ``exp``, without a constant or a plain logarithm in its argument."""
    factors = list[Formula]()
    rest = list[Term]()
    for term in argument:
        base = unwrapped(from_factors(term.factors))
        if not term.factors:
            factors.append(power(constant(math.e), Number(term.coefficient.value)))
        elif function_of(base) == LOG:
            factors.append(power(inner_formulas(base)[0], term.coefficient))
        else:
            rest.append(term)
    return multiply(*factors, from_base(Call(EXP, (tuple(rest),))))


def _logarithm(argument: Formula) -> Formula:
    """Return ``log``, without a coefficient in its argument if that is a product."""
    if len(argument) != 1 or argument[0].coefficient == ONE:
        return from_base(Call(LOG, (argument,)))
    coefficient, factors = argument[0]
    return add(constant(math.log(abs(coefficient.value))), _logarithm(from_factors(factors)))


def _odd_or_even(function: UserOperator, argument: Formula) -> Formula:
    """Return ``sin``, ``cos`` or ``tanh`` with a positive first term, and the least phase."""
    sign = sign_of(varying_terms(argument)[0].coefficient.value)
    argument = scaled(argument, sign)
    if function == COS:
        sign = ONE
    if function != TANH and (half_turns := round(intercept_of(argument) / math.pi)):
        argument = add(argument, constant(-half_turns * math.pi))
        if half_turns % 2:
            sign = Number(-sign.value)
    return scaled(from_base(Call(function, (argument,))), sign)


def call(function: UserOperator, *arguments: Formula) -> Formula:
    """Return a function of some formulas."""
    terms = sum(arguments, ())
    if not all(math.isfinite(term.coefficient.value) for term in terms):
        raise TooLargeError
    if not varying_terms(terms):
        values = {k: np.float64(intercept_of(argument)) for k, argument in enumerate(arguments)}
        return constant(run_program(function.template, values))
    if function == LOG:
        return _logarithm(*arguments)
    if function == EXP:
        return _exponential(*arguments)
    if function in (SIN, COS, TANH):
        return _odd_or_even(function, *arguments)
    return from_base(Call(function, arguments))


def normalised(formula: Formula) -> Formula:
    """Return a formula in the normal form."""
    terms = []
    for coefficient, factors in formula:
        if not coefficient.value:
            continue
        inputs = []
        others = []
        for base, exponent in factors:
            if isinstance(base, int):
                inputs.append(Factor(base, exponent))
            elif exponent.value:
                inner = map(normalised, inner_formulas(base))
                normal = call(base.function, *inner) if isinstance(base, Call) else next(inner)
                others.append(power(normal, exponent))
        terms.append(multiply((Term(coefficient, tuple(inputs)),), *others))
    return add(*terms)


def with_joined_numbers(formula: Formula) -> Formula:
    """Return the formula with the plain numbers of each product joined in its coefficient.

    Unlike `normalised`, this keeps the order and the brackets that a user has written.
    """
    terms = []
    for term in formula:
        (value, is_free), factors = map_inner(term, with_joined_numbers)
        kept = []
        for factor in factors:
            match factor:
                case ((Term(number, ()),), exponent) if number.value > 0 or exponent == ONE:
                    value *= number.value**exponent.value
                    is_free |= number.is_free or exponent.is_free
                case _:
                    kept.append(factor)
        terms.append(Term(Number(value, is_free), tuple(kept)))
    return tuple(terms)
