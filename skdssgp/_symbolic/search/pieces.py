"""The small formulas that a step of the search may add to a formula or multiply into it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice, permutations, product
from typing import NamedTuple

import numpy as np

from ..._formula.terms.templates import UserOperator
from ..._utils.typing import Floats
from ..fitting.least_squares import FittingRows
from ..formulas.algebra import ABS, COS, EXP, HINGE, LOG, SIN, STEP, TANH, constant, scaled
from ..formulas.formula import (
    HALF,
    MINUS_ONE,
    ONE,
    Call,
    Factor,
    Formula,
    Number,
    Product,
    Term,
    all_factors,
    all_terms,
    free,
    from_base,
    from_factors,
    varying_terms,
)
from ..formulas.vocabulary import Vocabulary

# The families of pieces. That of any other call is the name of its function.
MONOMIAL = "a * b"
DIFFERENCE = "a - b"
_POWER = "a ** b"
PART = "part of the formula"
PEAK = "bell curve"
WAVE = "found wave"
# Waves are tried at these radians for one standard deviation of an input, or of another argument.
_FREQUENCIES = np.arange(0.75, 10, 0.75)
_PAIR_FREQUENCIES = 1.0, 2.5
# Exponentials are tried at these rates for one standard deviation of their argument.
_RATES = -6, -2, -0.7, 0.7
# One whose mean argument is larger than this could overflow.
_MAX_EXP_ARGUMENT = 40
# Bell curves are centred on these quantiles, and fall at this rate for the input's variance.
_PEAK_QUANTILES = 0.1, 0.3, 0.5, 0.7, 0.9
_PEAK_SHARPNESS = 3.0
# Kinks and steps are tried at these quantiles of their argument.
_KINK_QUANTILES = 0.15, 0.5, 0.85
# An operator is tried with at most this many lists of arguments.
_MAX_CALLS = 300
# The scale of an argument is measured on this many rows.
_SCALING_ROWS = 512


class Piece(NamedTuple):
    """Some factors, and the ``family`` of pieces that are tried in the same ways."""

    factors: Product
    family: str


def _call(function: UserOperator, *arguments: Formula, family: str = "") -> Piece:
    return Piece((Factor(Call(function, arguments)),), family or function.name)


def _plus(number: float, formula: Formula) -> Formula:
    """Return a formula plus a free number, which stays even if it is 0."""
    return Term(free(number)), *formula


def is_angle(values: Floats) -> bool:
    """Return whether some values are spread as angles in radians are."""
    return bool(0.3 < values.std() < 4)


def single_pieces(sample: FittingRows) -> Iterator[Piece]:
    """Yield some powers of each input. One that has only two values needs no others."""
    for k, x in enumerate(sample.inputs):
        exponents: list[float]
        if len(np.unique(x)) <= 2:
            exponents = [1]
        elif k in sample.positive:
            exponents = [1, -1, 2, -2, 0.5]
        else:
            exponents = [1, -1, 2, 3] if x.all() else [1, 2, 3]
        for exponent in exponents:
            yield Piece((Factor(k, Number(float(exponent))),), MONOMIAL)


def pair_pieces(sample: FittingRows, inputs: Sequence[int]) -> Iterator[Piece]:
    """Yield the products of two of the inputs, and their ratios if the divisor is positive."""
    for j, k in permutations(inputs, 2):
        if j < k:
            yield Piece((Factor(j), Factor(k)), MONOMIAL)
        if k in sample.positive:
            yield Piece((Factor(j), Factor(k, MINUS_ONE)), MONOMIAL)


def exponentials(sample: FittingRows, argument: Formula) -> Iterator[Piece]:
    """Yield decays and a growth at rates that suit an argument, unless they would overflow."""
    values = sample.outputs(argument, _SCALING_ROWS)
    spread = values.std()
    for rate in _RATES:
        if abs(rate * values.mean()) < _MAX_EXP_ARGUMENT * spread:
            yield _call(EXP, scaled(argument, free(rate / spread)))


def _functions_of(
    argument: Formula, sample: FittingRows, frequencies: Iterable[float], vocabulary: Vocabulary
) -> Iterator[Piece]:
    """Yield the built-in functions of one argument, at scales that suit its values."""
    values = sample.outputs(argument, _SCALING_ROWS)
    spread = values.std()
    size = float(np.median(np.abs(values)))
    if not (0 < spread < np.inf and size):
        return
    # An angle in radians needs no scale, unless it would then look like a line or like noise.
    scales = [1.0] if 0.1 < spread < 30 else []
    scales += [frequency / spread for frequency in frequencies]
    for scale, function in product(scales, (SIN, COS)):
        yield _call(function, scaled(argument, free(scale)), family=SIN.name)
    yield from exponentials(sample, argument)
    yield _call(TANH, scaled(argument, free(1 / size)))
    if values.min() > 0:
        yield _call(LOG, argument)
    if values.min() >= 0:
        yield _call(LOG, _plus(size, argument))
    for function in ABS, HINGE, STEP:
        if function.name in vocabulary.names:
            for cut in np.quantile(values, _KINK_QUANTILES):
                yield _call(function, _plus(-cut, argument))


def _peaks(sample: FittingRows, k: int) -> Iterator[Piece]:
    """Yield bell curves at some places along an input."""
    x = sample.inputs[k]
    rate = free(-_PEAK_SHARPNESS / x.var())
    for centre in np.quantile(x, _PEAK_QUANTILES):
        square = from_base(_plus(-centre, from_base(k)), Number(2.0))
        yield _call(EXP, scaled(square, rate), family=PEAK)


def _powers_of_waves(k: int) -> Iterator[Piece]:
    """Yield logarithms of the sines and cosines of an angle and its half, to become real powers."""
    for scale, function in product((ONE, HALF), (SIN, COS)):
        wave = Call(function, (scaled(from_base(k), scale),))
        yield _call(LOG, from_base(wave), family=_POWER)


def _variable_powers(sample: FittingRows, j: int, k: int) -> Iterator[Piece]:
    """Yield input ``k``, and 1 more than it, to the power of a multiple of input ``j``."""
    for base in from_base(k), (Term(ONE), *from_base(k)):
        logarithm = from_factors((Factor(Call(LOG, (base,))), Factor(j)))
        scale = min(1.0, 5 / (float(sample.outputs(logarithm).std()) or 1.0))
        for multiple in scale, -scale:
            yield _call(EXP, scaled(logarithm, free(multiple)), family=_POWER)


def _operator_calls(
    function: UserOperator, sample: FittingRows, inputs: Sequence[int]
) -> Iterator[Piece]:
    """Yield calls whose arguments are inputs, or constants: 1, or the median of the first input."""
    for n_inputs in range(1, function.arity + 1):
        for chosen in permutations(inputs, n_inputs):
            numbers = {1.0, float(np.median(sample.inputs[chosen[0]])) or 1.0}
            for places in combinations(range(function.arity), n_inputs):
                for values in product(sorted(numbers), repeat=function.arity - n_inputs):
                    arguments = [constant(value) for value in values]
                    for place, k in zip(places, chosen, strict=True):
                        arguments.insert(place, from_base(k))
                    yield _call(function, *arguments)


def all_pieces(
    sample: FittingRows, paired: Sequence[int], vocabulary: Vocabulary
) -> Iterator[Piece]:
    """Yield powers of every input, and the pieces made of the ``paired`` ones."""
    yield from single_pieces(sample)
    yield from pair_pieces(sample, paired)

    varied = [k for k in paired if len(np.unique(sample.inputs[k])) > 2]
    differences = [
        from_base(j) + scaled(from_base(k), MINUS_ONE) for j, k in combinations(varied, 2)
    ]
    for difference, exponent in product(differences, (ONE, Number(2.0))):
        yield Piece((Factor(difference, exponent),), DIFFERENCE)
    for k in varied:
        yield from _functions_of(from_base(k), sample, _FREQUENCIES, vocabulary)
        yield from _peaks(sample, k)
        if is_angle(sample.inputs[k]):
            yield from _powers_of_waves(k)

    squares = [from_base(k, Number(2.0)) for k in varied]
    pairs = [from_factors(piece.factors) for piece in pair_pieces(sample, varied)]
    for argument in squares + pairs + differences:
        yield from _functions_of(argument, sample, _PAIR_FREQUENCIES, vocabulary)
    for j, k in permutations(varied, 2):
        if k in sample.positive:
            yield from _variable_powers(sample, j, k)
    for function in vocabulary.operators:
        yield from islice(_operator_calls(function, sample, paired), _MAX_CALLS)


def parts_as_pieces(formula: Formula) -> Iterator[Piece]:
    """Yield a formula's own products, calls and sums in brackets, and their reciprocals."""
    products = [term.factors for term in varying_terms(all_terms(formula))]
    products += [(Factor(base),) for base, _ in all_factors(formula) if not isinstance(base, int)]
    for factors in dict.fromkeys(products):
        yield Piece(factors, PART)
        inverse = (Factor(base, Number(-value, is_free)) for base, (value, is_free) in factors)
        yield Piece(tuple(inverse), PART)
