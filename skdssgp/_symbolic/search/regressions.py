"""First formulas by linear regression: power laws, and short sums for y or a function of it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ..._utils.typing import Floats
from ..fitting.least_squares import TINY, FittingRows
from ..formulas.algebra import (
    EXP,
    LOG,
    add,
    call,
    constant,
    multiply,
    power,
    reciprocal,
    scaled,
    sign_of,
)
from ..formulas.formula import (
    HALF,
    Factor,
    Formula,
    Number,
    Term,
    TooLargeError,
    free,
    from_base,
    from_factors,
)
from .subset_selection import Monomial, backward_elimination, forward_selection, monomials_of

_N_ROWS = 256
_MAX_MONOMIALS = 1200
# Greedy selection takes wrong terms on its way to the right ones, so it goes on beyond those kept.
_MAX_SELECTED = 24
_MAX_KEPT = 8


def power_laws(sample: FittingRows) -> Iterator[Formula]:
    """Yield the products of powers that best give the target's size.

    They are of the positive inputs, and of the sizes of all inputs that are never zero.
    """
    rows = np.flatnonzero(sample.y[:_N_ROWS])
    log_y = np.log(np.abs(sample.y[rows]))
    nonzero = np.flatnonzero(sample.inputs.all(axis=1)).tolist()
    for inputs in dict.fromkeys([tuple(sample.positive), tuple(nonzero)]):
        if 0 < len(inputs) < len(rows):
            logs = np.log(np.abs(sample.inputs[:, rows][list(inputs)]))
            intercept, *exponents = np.linalg.lstsq(np.vstack([np.ones(len(rows)), logs]).T, log_y)[
                0
            ]
            coefficient = free(np.copysign(np.exp(intercept), sample.mean))
            yield (Term(coefficient, tuple(map(Factor, inputs, map(free, exponents)))),)


class _Transform(NamedTuple):
    """A function of ``y`` that may be a short sum, and its ``inverse``.

    The ``target`` is that function times a ``scale``, which keeps its errors bounded. The sum may
    also have the logarithms of the ``logged`` inputs.
    """

    target: Floats
    inverse: Callable[[Formula], Formula]
    scale: Any = 1.0
    logged: Sequence[int] = ()


def _as_formula(monomial: Monomial) -> Formula:
    counts = Counter(monomial).items()
    return from_factors(tuple(Factor(k, Number(float(sign * n))) for (k, sign), n in counts))


def sparse_regressions(sample: FittingRows, inputs: Sequence[int]) -> Iterator[Formula]:
    """Yield formulas in which ``y``, ``y ** 2``, ``1 / y`` or ``log(y)`` is a few monomials.

    The logarithm may also have those of inputs, which make a product of powers.
    """
    x = sample.inputs[:, :_N_ROWS]
    y = sample.y[:_N_ROWS]
    root_weights = sample.weights[:_N_ROWS] ** 0.5
    sign = sign_of(sample.mean)
    costs = sample.costs(len(y))
    min_gain = float(np.exp(2 * (costs.number + 2 * costs.input) / len(y)))
    positive = [k for k in inputs if k in sample.positive]
    transforms = [
        _Transform(y, lambda total: total),
        _Transform(y * y, lambda total: scaled(power(total, HALF), sign)),
        _Transform(y, reciprocal, scale=y * y),
        _Transform(
            y * np.log(np.abs(y) + TINY),
            lambda total: scaled(call(EXP, total), sign),
            scale=y,
            logged=positive,
        ),
    ]
    # Among many monomials, near misses can crowd out the right ones, so low degrees come first.
    multipliers = [(k, 1) for k in inputs]
    with_divisors = sorted(multipliers + [(k, -1) for k in positive])
    pools = [
        (with_divisors, 1 + len(with_divisors)),
        (multipliers, math.comb(len(inputs) + 2, 2)),
        (multipliers, _MAX_MONOMIALS),
    ]
    if positive:
        pools.append((with_divisors, _MAX_MONOMIALS))
    for factors, size in pools:
        monomials, values = zip(*islice(monomials_of(factors, x), size), strict=True)
        for target, inverse, scale, logged in transforms:
            columns = np.vstack([np.log(x[list(logged)]), values]) * (root_weights * scale)
            target = target * root_weights
            chosen = [k for k, _ in islice(forward_selection(columns, target), _MAX_SELECTED)]
            chosen, weights = backward_elimination(
                columns, target, chosen, min_gain=min_gain, max_kept=_MAX_KEPT
            )
            terms = []
            for k, weight in zip(chosen, weights, strict=True):
                if k < len(logged):
                    part = call(LOG, from_base(logged[k]))
                else:
                    part = _as_formula(monomials[k - len(logged)])
                terms.append(multiply(constant(weight), part))
            with suppress(TooLargeError):
                yield inverse(add(*terms))


def growing_sums(sample: FittingRows, sizes: Mapping[Formula, int]) -> Iterator[Formula]:
    """Yield sums of ever more of some terms, for as long as each gains enough.

    A term is chosen for what it gains, over the root of its size in instructions.
    """
    if not sizes:
        return
    terms = list(sizes)
    root_weights = sample.weights**0.5
    values = np.array([sample.outputs(term) for term in terms])
    means = values @ sample.weights / sample.n_rows
    columns = (values - means[:, None]) * root_weights
    target = (sample.y - sample.mean) * root_weights
    chosen = []
    earlier_misfit = sample.misfit(sample.variance)
    for k, squares in forward_selection(columns, target, prices=np.sqrt(list(sizes.values()))):
        misfit = sample.misfit(squares / sample.n_rows)
        if earlier_misfit - misfit < sample.costs().number:
            return
        earlier_misfit = misfit
        chosen.append(k)
        norms = np.linalg.norm(columns[chosen], axis=1)
        weights = np.linalg.lstsq(columns[chosen].T / norms, target)[0] / norms
        parts = (scaled(terms[j], free(weight)) for j, weight in zip(chosen, weights, strict=True))
        yield add(constant(sample.mean - weights @ means[chosen]), *parts)


def with_line(sample: FittingRows, formula: Formula) -> Formula:
    """Return a formula with the free weight and intercept that best give the target."""
    values = sample.outputs(formula)
    mean = np.mean(values * sample.weights)
    centred = values - mean
    weight = np.nan_to_num((centred * sample.weights) @ sample.y / (centred**2 @ sample.weights))
    return add(constant(sample.mean - weight * mean), multiply(constant(weight), formula))
