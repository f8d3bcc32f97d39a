"""First formulas by linear regression: power laws, and short sums for y or a function of it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from ..._utils.typing import Floats
from ..fitting.least_squares import FittingRows
from ..formulas.algebra import (
    EXP,
    LOG,
    TooLargeError,
    add,
    call,
    constant,
    multiply,
    of_base,
    power,
    scaled,
)
from ..formulas.formula import ONE, Factor, Formula, Number, Term

_N_ROWS, _MAX_MONOMIALS, _MAX_DEGREE = 256, 1200, 8
# Greedy selection takes wrong terms on its way to the right ones, so it goes on beyond those kept.
_MAX_SELECTED, _MAX_KEPT = 24, 8
# The share of the target's sum of squares that rounding leaves.
_EXACT = 1e-24

# Pairs of an input and its exponent.
Monomial = tuple[tuple[int, int], ...]


def power_law(sample: FittingRows) -> Iterator[Formula]:
    """Yield the products of powers that best give the target's size.

    They are of the positive inputs, and of the sizes of all inputs that are never zero.
    """
    y = sample.y[:_N_ROWS]
    nonzero = np.flatnonzero(sample.inputs.all(axis=1)).tolist()
    for inputs in dict.fromkeys(map(tuple, (sample.positive, nonzero))):
        if not 0 < len(inputs) < int(np.count_nonzero(y)):
            continue
        logs = np.vstack([np.ones(len(y)), np.log(np.abs(sample.inputs[[*inputs], :_N_ROWS]))])
        first, *exponents = np.linalg.lstsq(logs.T[y != 0], np.log(np.abs(y[y != 0])))[0].tolist()
        factors = (Factor(k, Number(p, True)) for k, p in zip(inputs, exponents, strict=True))
        yield (Term(Number(float(np.copysign(np.exp(first), sample.mean)), True), tuple(factors)),)


def monomials_of(
    factors: Sequence[tuple[int, int]], x: Floats
) -> Iterator[tuple[Monomial, Floats]]:
    """Yield the products of some powers 1 and -1 of inputs, by degree, each with its values."""
    last: list[tuple[Monomial, Floats]] = [((), np.ones(x.shape[1]))]
    yield from last
    columns = [x[k] ** float(sign) for k, sign in factors]
    for _ in range(_MAX_DEGREE):
        parents = last
        last = []
        for monomial, values in parents:
            for (k, sign), column in zip(factors, columns, strict=True):
                if not monomial or monomial[-1] == (k, sign) or monomial[-1][0] < k:
                    last.append(((*monomial, (k, sign)), values * column))
                    yield last[-1]


def _forward(columns: Floats, target: Floats, prices: Any = 1.0) -> Iterator[tuple[int, float]]:
    """Yield in turn the column that gains most for its price, and the squared error after it."""
    unit = np.nan_to_num(columns / np.linalg.norm(columns, axis=1)[:, None], False, 0.0, 0.0, 0.0)
    basis = np.empty((0, len(target)))
    residuals = target
    new = (unit**2).sum(axis=1)
    while 2 * len(basis) < len(target) and residuals @ residuals > _EXACT * (target @ target):
        gains = np.where(new > 1e-11, (unit @ residuals) ** 2 / new, 0.0) / prices
        if not gains[k := int(gains.argmax())] > 0:
            return
        direction = unit[k] - (basis @ unit[k]) @ basis
        direction -= (basis @ direction) @ basis
        basis = np.vstack([basis, direction / np.linalg.norm(direction)])
        residuals = residuals - (basis[-1] @ residuals) * basis[-1]
        new = new - (unit @ basis[-1]) ** 2
        yield k, float(residuals @ residuals)


def _selected(columns: Floats, target: Floats, least_gain: float) -> tuple[list[int], Floats]:
    """Return a few columns that explain a target, and their weights, by stepwise regression.

    Each must divide the sum of squared errors by ``least_gain``.
    """
    chosen = [k for k, _ in islice(_forward(columns, target), _MAX_SELECTED)]
    return pruned(columns, target, chosen, least_gain, _MAX_KEPT)


def pruned(
    columns: Floats, target: Floats, chosen: list[int], least_gain: float, max_kept: int
) -> tuple[list[int], Floats]:
    """Return those of the ``chosen`` columns that gain enough, and their weights."""
    while chosen:
        norms = np.linalg.norm(own := columns[chosen], axis=1)
        inverse = np.linalg.pinv(own.T / norms)
        weights = inverse @ target
        rises = weights**2 / (inverse**2).sum(axis=1)
        loss = ((target - weights / norms @ own) ** 2).sum() + _EXACT * (target @ target)
        if len(chosen) <= max_kept and rises.min() > (least_gain - 1) * loss:
            return chosen, weights / norms
        del chosen[rises.argmin()]
    return [], np.empty(0)


def _formula(monomial: Monomial) -> Formula:
    powers = {k: Number(float(sign * monomial.count((k, sign)))) for k, sign in monomial}
    return (Term(ONE, tuple(map(Factor, powers, powers.values()))),)


def sparse_regressions(sample: FittingRows, inputs: Sequence[int]) -> Iterator[Formula]:
    """Yield formulas in which ``y``, ``y ** 2``, ``1 / y`` or ``log(y)`` is a few monomials.

    The logarithm may also have those of inputs, which make a product of powers.
    """
    x = sample.inputs[:, :_N_ROWS]
    y = sample.y[:_N_ROWS]
    roots = sample.weights[:_N_ROWS] ** 0.5
    sign = Number(float(np.copysign(1, sample.mean)))
    costs = sample.costs(len(y))
    least_gain = float(np.exp(2 * (costs.number + 2 * costs.input) / len(y)))
    powers = [(k, 1) for k in inputs]
    positive = [k for k in inputs if k in sample.positive]
    # A function of y times a scale that keeps its errors bounded, that scale, the inputs whose
    # logarithms are offered, and the inverse of the function.
    targets: list[tuple[Floats, Any, list[int], Callable[[Formula], Formula]]] = [
        (y, 1.0, [], lambda f: f),
        (y * y, 1.0, [], lambda f: scaled(power(f, Number(0.5)), sign)),
        (y, y * y, [], lambda f: power(f, Number(-1.0))),
        (y * np.log(np.abs(y) + 1e-300), y, positive, lambda f: scaled(call(EXP, f), sign)),
    ]
    # Among many monomials, near misses can crowd out the right ones, so low degrees come first.
    both = sorted(powers + [(k, -1) for k in positive])
    pools = [
        (both, 1 + len(both)),
        (powers, math.comb(len(inputs) + 2, 2)),
        (powers, _MAX_MONOMIALS),
    ]
    pools += [(both, _MAX_MONOMIALS)] * bool(positive)
    for factors, size in pools:
        monomials, values = zip(*islice(monomials_of(factors, x), size), strict=True)
        for target, scale, logged, inverse in targets:
            columns = np.vstack([np.log(x[logged]), values]) * (roots * scale)
            chosen, weights = _selected(columns, target * roots, least_gain)
            parts = (
                call(LOG, of_base(logged[k]))
                if k < len(logged)
                else _formula(monomials[k - len(logged)])
                for k in chosen
            )
            with suppress(TooLargeError):
                yield inverse(add(*map(multiply, map(constant, weights.tolist()), parts)))


def unexplained_share(sample: FittingRows) -> float:
    """Return the share of the variance that some monomials for ``y`` or its logarithm leave.

    It is measured on rows that did not choose them, takes a few milliseconds and no kernel, and is
    small for nearly every smooth law.
    """
    x, y, weights = (own[..., : 2 * _N_ROWS] for own in (sample.inputs, sample.y, sample.weights))
    factors = sorted([(k, 1) for k in range(len(x))] + [(k, -1) for k in sample.positive])
    monomials = [values for _, values in islice(monomials_of(factors, x), _MAX_MONOMIALS // 3)]
    standard = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
    powers = np.cumprod([standard] * _MAX_DEGREE, axis=0).reshape(-1, len(y))
    columns = np.vstack([monomials, powers, np.log(x[sample.positive])])
    half = len(y) // 2

    def predicted(target: Floats, scales: Floats) -> Floats:
        fitted = columns[:, :half] * scales[:half]
        target = (target * scales)[:half]
        chosen = [k for k, _ in islice(_forward(fitted, target), min(_MAX_SELECTED, half // 5))]
        norms = np.linalg.norm(fitted[chosen], axis=1)
        return np.linalg.lstsq(fitted[chosen].T / norms, target)[0] / norms @ columns[chosen]

    plain = sample.mean + predicted(y - sample.mean, roots := weights**0.5)
    exponential = np.exp(predicted(np.log(np.abs(y) + 1e-300), y * roots)) * np.sign(sample.mean)
    *errors, variance = (np.array([plain, exponential, y * 0 + sample.mean]) - y)[
        :, half:
    ] ** 2 @ weights[half:]
    return float(np.fmin(*errors) / variance)


def growing_sums(sample: FittingRows, sizes: Mapping[Term, int]) -> Iterator[Formula]:
    """Yield sums of ever more of some terms, for as long as each gains enough.

    A term is chosen for what it gains, over the root of its size in instructions.
    """
    terms = list(sizes)
    roots = sample.weights**0.5
    n_rows = sample.n_rows
    values = np.reshape([sample.outputs((term,)) for term in terms], (len(terms), n_rows))
    columns = (values - (means := values @ sample.weights / n_rows)[:, None]) * roots
    target = (sample.y - sample.mean) * roots
    chosen = []
    misfit = sample.misfit(sample.variance, n_rows)
    for k, squares in _forward(columns, target, np.sqrt([*sizes.values()])) if terms else ():
        earlier = misfit
        misfit = sample.misfit(squares / n_rows, n_rows)
        if earlier - misfit < sample.costs(n_rows).number:
            return
        chosen.append(k)
        norms = np.linalg.norm(columns[chosen], axis=1)
        weights = np.linalg.lstsq(columns[chosen].T / norms, target)[0] / norms
        parts = (
            scaled((terms[k],), Number(w, True))
            for k, w in zip(chosen, weights.tolist(), strict=True)
        )
        yield add(constant(float(sample.mean - weights @ means[chosen])), *parts)
