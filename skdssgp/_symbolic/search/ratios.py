"""First formulas that are ratios of polynomials, which is what poles and saturation look like."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from ..._utils.typing import Floats
from ..fitting.least_squares import TINY, FittingRows
from ..formulas.algebra import (
    COS,
    EXP,
    SIN,
    add,
    call,
    multiply,
    power,
    reciprocal,
    scaled,
    sign_of,
)
from ..formulas.formula import HALF, Formula, TooLargeError, free, from_base, function_of, unwrapped
from .pieces import is_angle
from .subset_selection import backward_elimination, monomials_of

_N_ROWS = 512
_MAX_MONOMIALS = 72
_ROWS_PER_MONOMIAL = 3
# Of the monomials of both sums together, this many are tried, and at most this many are kept.
_MAX_TRIED = 24
_MAX_KEPT = 16
# With up to this many inputs, each is also tried as an angle.
_MAX_WITH_ANGLES = 3
# Ratios in sines and cosines, or for a function of the target, have at most this degree.
_LOW_DEGREE = 3


def _ratio(sample: FittingRows, monomials: Sequence[Formula], values: Floats, y: Floats) -> Formula:
    """Return the ratio of two sums of some monomials that about equals ``y``.

    ``P - y * Q = 0`` is linear in the coefficients of both, so a null vector holds them.
    """
    size = len(values)
    columns = np.vstack([values, -y * values])
    # Each row counts alike, or those beside a pole would be all that counts.
    typical = np.median(np.abs(columns), axis=1, keepdims=True) + TINY
    columns /= np.linalg.norm(columns / typical, axis=0)
    lengths = np.linalg.norm(columns, axis=1)
    columns /= lengths[:, None]
    if not np.isfinite(columns).all():
        raise TooLargeError
    null = np.abs(np.linalg.svd(np.linalg.qr(columns.T, mode="r")).Vh[-1])
    # The largest term of the denominator gets the coefficient 1.
    anchor = size + int(null[size:].argmax())
    others = [k for k in np.argsort(-null)[: _MAX_TRIED + 1].tolist() if k != anchor]
    min_gain = math.exp(2 * sample.costs(len(y)).number / len(y))
    chosen, weights = backward_elimination(
        columns, -columns[anchor], others, min_gain=min_gain, max_kept=_MAX_KEPT
    )
    numerator = Formula()
    denominator = monomials[anchor - size]
    for k, weight in zip(chosen, weights * lengths[anchor] / lengths[chosen], strict=True):
        term = scaled(monomials[k % size], free(weight))
        if k < size:
            numerator = add(numerator, term)
        else:
            denominator = add(denominator, term)
    return multiply(numerator, reciprocal(denominator))


def _ratios(
    sample: FittingRows, atoms: Sequence[Formula], y: Floats, max_degree: float = _LOW_DEGREE
) -> Iterator[Formula]:
    """Yield the ratios of polynomials in some atoms, by rising degree."""
    x = np.array([sample.outputs(atom)[: len(y)] for atom in atoms])
    max_monomials = min(_MAX_MONOMIALS, len(y) // _ROWS_PER_MONOMIAL)
    sines = [k for k, atom in enumerate(atoms) if function_of(unwrapped(atom)) == SIN]
    formulas = []
    values: list[Floats] = []
    # For each degree, the number of monomials up to and including it.
    counts = {}
    for monomial, column in monomials_of([(k, 1) for k in range(len(atoms))], x):
        if len(monomial) > max_degree or len(values) > max_monomials:
            break
        # The square of a sine is a polynomial in the cosine.
        if all(monomial.count((k, 1)) < 2 for k in sines):
            formulas.append(multiply(*(atoms[k] for k, _ in monomial)))
            values.append(column)
            counts[len(monomial)] = len(values)
    for count in counts.values():
        if 1 < count <= max_monomials:
            with suppress(TooLargeError):
                yield _ratio(sample, formulas, np.array(values[:count]), y)


def rational_regressions(sample: FittingRows, inputs: Sequence[int]) -> Iterator[Formula]:
    """Yield ratios for ``y``, ``y ** 2`` and ``log(y)``, and ratios in sines and cosines."""
    if not inputs:
        return
    y = sample.y[:_N_ROWS]
    atoms = [from_base(k) for k in inputs]
    yield from _ratios(sample, atoms, y, max_degree=math.inf)

    sign = sign_of(sample.mean)
    if (y * sign.value > 0).all():
        for ratio in _ratios(sample, atoms, y * y):
            with suppress(TooLargeError):
                yield scaled(power(ratio, HALF), sign)
        for ratio in _ratios(sample, atoms, np.log(np.abs(y))):
            with suppress(TooLargeError):
                yield scaled(call(EXP, ratio), sign)

    angles = [k for k in inputs if is_angle(sample.inputs[k])]
    if len(inputs) <= _MAX_WITH_ANGLES:
        choices = [[k] for k in angles]
        if len(angles) > 1:
            choices.append(angles)
        for chosen in choices:
            atoms = [from_base(k) for k in inputs if k not in chosen]
            atoms += [call(function, from_base(k)) for k in chosen for function in (SIN, COS)]
            yield from _ratios(sample, atoms, y)
