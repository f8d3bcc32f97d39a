"""The small formulas that a step of the search may add to a formula or multiply into it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice, permutations, product
from typing import NamedTuple

import numpy as np

from ..._formula.terms.templates import UserOperator
from ..._utils.typing import Floats, Floats32
from ..fitting.least_squares import Fit, FittingRows
from ..formulas.algebra import ABS, COS, EXP, HINGE, LOG, SIN, STEP, TANH, of_base
from ..formulas.formula import ONE, Call, Factor, Formula, Number, Term, all_terms
from ..params import Vocabulary

# The most inputs that are combined in pairs, or given an exponent all at once.
MAX_PAIRED = 9
# The families that are not calls. That of a call is the name of its function.
MONOMIAL, DIFFERENCE, POWER = "a * b", "a - b", "a ** b"
OWN, PEAK, WAVE = "own piece", "bell curve", "found wave"
# The radians or e-folds for one standard deviation of an argument that are tried.
_FREQUENCIES, _PAIR_FREQUENCIES, _RATES = np.arange(0.75, 10, 0.75), (1.0, 2.5), (-6, -2, -0.7, 0.7)
_MAX_EXPONENT = 40
_PEAK_QUANTILES, _SHARPNESS = (0.1, 0.3, 0.5, 0.7, 0.9), 3.0
_QUANTILES = 0.15, 0.5, 0.85
_MAX_CALLS, _SCALING_ROWS = 300, 512


class Piece(NamedTuple):
    """Some factors, and the ``family`` of pieces that are tried in the same ways."""

    factors: tuple[Factor, ...]
    family: str


class Pieces:
    """Those of some pieces that are allowed, compiled for a sample."""

    def __init__(
        self, sample: FittingRows, pieces: Iterable[Piece], vocabulary: Vocabulary
    ) -> None:
        self.items = [piece for piece in pieces if vocabulary.allows((Term(ONE, piece.factors),))]
        self._fits = [Fit(sample, (Term(ONE, piece.factors),)) for piece in self.items]
        self._values: dict[int, Floats32] = {}

    def values(self, n_rows: int) -> Floats32:
        """Return the pieces on the first rows, each with a norm of 1, or else all zero."""
        if n_rows not in self._values:
            self._values[n_rows] = np.zeros((len(self._fits), n_rows), np.float32)
            for row, fit in zip(self._values[n_rows], self._fits, strict=True):
                values = fit.outputs(n_rows)
                if 0 < (square := values @ values) < np.inf:
                    row[:] = values / square**0.5
        return self._values[n_rows]


def _monomial(*powers: tuple[int, float]) -> tuple[Factor, ...]:
    return tuple(Factor(k, Number(float(power))) for k, power in powers)


def _call(function: UserOperator, *arguments: Formula) -> Piece:
    family = "sin" if function == COS else function.name
    return Piece((Factor(Call(function, arguments)),), family)


def _times(formula: Formula, by: float) -> Formula:
    return tuple(Term(Number(c.value * by, True), factors) for c, factors in formula)


def exponentials(sample: FittingRows, argument: Formula) -> Iterator[Piece]:
    """Yield decays and a growth at rates that suit an argument, unless they would overflow."""
    values = Fit(sample, argument).outputs(_SCALING_ROWS)
    spread = float(values.std())
    for rate in _RATES:
        if abs(rate * values.mean()) < _MAX_EXPONENT * spread:
            yield _call(EXP, _times(argument, rate / spread))


def _functions_of(
    argument: Formula, sample: FittingRows, frequencies: Iterable[float], vocabulary: Vocabulary
) -> Iterator[Piece]:
    """Yield the built-in functions of one argument, at scales that suit its values."""
    values = Fit(sample, argument).outputs(_SCALING_ROWS)
    spread = float(values.std())
    size = float(np.median(np.abs(values)))
    if not (0 < spread < np.inf and size):
        return
    # An angle in radians needs no scale, unless it would then look like a line or like noise.
    plain = [1.0] * (0.1 < spread < 30)
    for scale, function in product([*plain, *(f / spread for f in frequencies)], (SIN, COS)):
        yield _call(function, _times(argument, scale))
    yield from exponentials(sample, argument)
    yield _call(TANH, _times(argument, 1 / size))
    if values.min() > 0:
        yield _call(LOG, argument)
    if values.min() >= 0:
        yield _call(LOG, (Term(Number(size, True)), *argument))
    kinked = [f for f in (ABS, HINGE, STEP) if f.name in vocabulary.names]
    for function, cut in product(
        kinked, np.quantile(values, _QUANTILES).tolist() if kinked else ()
    ):
        yield _call(function, (Term(Number(-cut, True)), *argument))


def _operator_calls(
    function: UserOperator, sample: FittingRows, inputs: Sequence[int]
) -> Iterator[Piece]:
    """Yield calls whose arguments are inputs, or constants: 1, or the median of the first input."""
    for n_inputs in range(1, function.arity + 1):
        for chosen in permutations(inputs, n_inputs):
            numbers = {1.0, float(np.median(sample.inputs[chosen[0]])) or 1.0}
            for places in combinations(range(function.arity), n_inputs):
                for constants in product(sorted(numbers), repeat=function.arity - n_inputs):
                    arguments: list[Formula] = [(Term(Number(c, True)),) for c in constants]
                    for place, k in zip(places, chosen, strict=True):
                        arguments.insert(place, of_base(k))
                    yield _call(function, *arguments)


def single_pieces(sample: FittingRows) -> Iterator[Piece]:
    """Yield some powers of each input. One that has only two values needs no others."""
    for k in range(sample.n_inputs):
        x = sample.inputs[k]
        powers = [1, -1, 2, -2, 0.5] if k in sample.positive else [1, *[-1] * bool(x.all()), 2, 3]
        for power in powers if len(np.unique(x)) > 2 else [1]:
            yield Piece(_monomial((k, power)), MONOMIAL)


def products(sample: FittingRows, inputs: Sequence[int]) -> Iterator[Piece]:
    """Yield the products of two of the inputs, and their ratios if the divisor is positive."""
    for j, k in permutations(inputs, 2):
        powers = [1] * (j < k) + [-1] * (k in sample.positive)
        yield from (Piece(_monomial((j, 1), (k, power)), MONOMIAL) for power in powers)


def _variable_powers(sample: FittingRows, j: int, k: int) -> Iterator[Piece]:
    """Yield input ``k``, and 1 more than it, to the power of a multiple of input ``j``."""
    for base in of_base(k), (Term(ONE), *of_base(k)):
        logarithm = (Term(ONE, (Factor(Call(LOG, (base,))), Factor(j))),)
        scale = min(1.0, 5 / (float(sample.outputs(logarithm).std()) or 1.0))
        yield from (
            _call(EXP, _times(logarithm, s))._replace(family=POWER) for s in (scale, -scale)
        )


def _centred(sample: FittingRows, k: int, level: float = 0.5) -> Formula:
    """Return an input less one of its quantiles."""
    return Term(Number(-float(np.quantile(sample.inputs[k], level)), True)), *of_base(k)


def _peaks(sample: FittingRows, k: int) -> Iterator[Piece]:
    """Yield bell curves at some places along an input."""
    rate = Number(-_SHARPNESS / float(sample.inputs[k].var()), True)
    for level in _PEAK_QUANTILES:
        square = Factor(_centred(sample, k, level), Number(2.0))
        yield _call(EXP, (Term(rate, (square,)),))._replace(family=PEAK)


def _powers_of_waves(sample: FittingRows, k: int) -> Iterator[Piece]:
    """Yield logarithms of the sines and cosines of an angle and its half, to become real powers."""
    for scale, function in product((1.0, 0.5), (SIN, COS)) if is_angle(sample.inputs[k]) else ():
        wave = Call(function, ((Term(Number(scale), (Factor(k),)),),))
        yield _call(LOG, of_base(wave))._replace(family=POWER)


def is_angle(values: Floats) -> bool:
    """Return whether some values are spread as angles in radians are."""
    return bool(0.3 < values.std() < 4)


def _functions(
    sample: FittingRows, inputs: Sequence[int], vocabulary: Vocabulary
) -> Iterator[Piece]:
    """Yield differences of the inputs, and functions of one or two that have many values."""
    varied = [k for k in inputs if len(np.unique(sample.inputs[k])) > 2]
    differences = [
        (*of_base(j), Term(Number(-1.0), (Factor(k),))) for j, k in combinations(varied, 2)
    ]
    for difference, power in product(differences, (1.0, 2.0)):
        yield Piece((Factor(difference, Number(power)),), DIFFERENCE)
    for k in varied:
        yield from _functions_of(of_base(k), sample, _FREQUENCIES, vocabulary)
        yield from _peaks(sample, k)
        yield from _powers_of_waves(sample, k)
    monomials = [_monomial((k, 2)) for k in varied] + [p.factors for p in products(sample, varied)]
    for argument in *((Term(ONE, factors),) for factors in monomials), *differences:
        yield from _functions_of(argument, sample, _PAIR_FREQUENCIES, vocabulary)
    for j, k in permutations(varied, 2):
        yield from _variable_powers(sample, j, k) if k in sample.positive else ()
    for function in vocabulary.operators:
        yield from islice(_operator_calls(function, sample, inputs), _MAX_CALLS)


def all_pieces(
    sample: FittingRows, paired: Sequence[int], vocabulary: Vocabulary
) -> Iterator[Piece]:
    """Yield powers of every input, and the pieces made of the ``paired`` ones."""
    yield from single_pieces(sample)
    yield from products(sample, paired)
    yield from _functions(sample, paired, vocabulary)


def own_pieces(formula: Formula) -> Iterator[Piece]:
    """Yield a formula's own products and calls, and their reciprocals."""
    terms = [term.factors for term in all_terms(formula) if term.factors]
    bases = [(Factor(b),) for factors in terms for b, _ in factors if not isinstance(b, int)]
    for factors in dict.fromkeys([*terms, *bases]):
        yield Piece(factors, OWN)
        yield Piece(tuple(Factor(b, p._replace(value=-p.value)) for b, p in factors), OWN)
