"""First formulas that are ratios of polynomials, which is what poles and saturation look like."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, takewhile

import numpy as np

from ..._utils.typing import Floats
from ..fitting.least_squares import FittingRows
from ..formulas.algebra import (
    COS,
    EXP,
    SIN,
    TooLargeError,
    add,
    call,
    multiply,
    of_base,
    power,
    scaled,
)
from ..formulas.formula import Formula, Number
from .pieces import is_angle
from .regressions import monomials_of, pruned

_N_ROWS, _MAX_MONOMIALS, _ROWS_PER_MONOMIAL = 512, 72, 3
# The monomials of both sums that are tried, and that are kept.
_MAX_TRIED, _MAX_KEPT = 24, 16
# With up to this many inputs, each is also tried as an angle. Functions of those have low degrees.
_MAX_WITH_ANGLES, _MAX_OTHER_DEGREE = 3, 3


def _ratio(sample: FittingRows, monomials: Sequence[Formula], values: Floats, y: Floats) -> Formula:
    """Return the ratio of two sums of some monomials that about equals ``y``.

    ``P - y * Q = 0`` is linear in the coefficients of both, so a null vector holds them.
    """
    size = len(values)
    columns = np.vstack([values, -y * values])
    # Each row counts alike, or those beside a pole would be all that counts.
    typical = np.median(np.abs(columns), axis=1, keepdims=True) + 1e-300
    columns /= np.linalg.norm(columns / typical, axis=0)
    lengths = np.linalg.norm(columns, axis=1)
    columns /= lengths[:, None]
    if not np.isfinite(columns).all():
        raise TooLargeError
    null = np.abs(np.linalg.svd(np.linalg.qr(columns.T, mode="r"))[2][-1])
    anchor = size + int(null[size:].argmax())
    others = [k for k in np.argsort(-null)[: _MAX_TRIED + 1].tolist() if k != anchor]
    least_gain = math.exp(2 * sample.costs(len(y)).number / len(y))
    chosen, weights = pruned(columns, -columns[anchor], others, least_gain, _MAX_KEPT)
    sums: list[Formula] = [(), monomials[anchor - size]]
    for k, weight in zip(chosen, weights * lengths[anchor] / lengths[chosen], strict=True):
        term = scaled(monomials[k % size], Number(float(weight), True))
        sums[k // size] = add(sums[k // size], term)
    return multiply(sums[0], power(sums[1], Number(-1.0)))


def _ratios(
    sample: FittingRows, atoms: Sequence[Formula], y: Floats, max_degree: float
) -> Iterator[Formula]:
    """Yield the ratios of polynomials in some atoms, by rising degree."""
    x = np.array([sample.outputs(atom)[: len(y)] for atom in atoms])
    limit = min(_MAX_MONOMIALS, len(y) // _ROWS_PER_MONOMIAL)
    is_sine = [getattr(atom[0].factors[0].base, "function", None) == SIN for atom in atoms]
    every = monomials_of([(k, 1) for k in range(len(atoms))], x)
    # The square of a sine is a polynomial in the cosine.
    distinct = (m for m in every if not any(is_sine[k] and m[0].count((k, 1)) > 1 for k, _ in m[0]))
    found = [*islice(takewhile(lambda m: len(m[0]) <= max_degree, distinct), limit + 1)]
    formulas = [multiply(*(atoms[k] for k, _ in monomial)) for monomial, _ in found]
    degrees = [len(monomial) for monomial, _ in found]
    values = np.array([v for _, v in found])
    for degree in range(1, degrees[-1] + (len(found) <= limit)):
        size = degrees.index(degree) + degrees.count(degree)
        with suppress(TooLargeError):
            yield _ratio(sample, formulas[:size], values[:size], y)


def _with_angles(inputs: Sequence[int], angles: Sequence[int]) -> list[Formula]:
    waves = [call(function, of_base(k)) for k in angles for function in (SIN, COS)]
    return [*(of_base(k) for k in inputs if k not in angles), *waves]


def rational_regressions(sample: FittingRows, inputs: Sequence[int]) -> Iterator[Formula]:
    """Yield ratios for ``y``, ``y ** 2`` and ``log(y)``, and ratios in sines and cosines."""
    if not inputs:
        return
    y = sample.y[:_N_ROWS]
    plain = [*map(of_base, inputs)]
    yield from _ratios(sample, plain, y, math.inf)
    sign = Number(math.copysign(1, sample.mean))
    transforms: list[tuple[Floats, Callable[[Formula], Formula]]] = [
        (y * y, lambda f: power(f, Number(0.5))),
        (np.log(np.abs(y)), lambda f: call(EXP, f)),
    ]
    for target, inverse in transforms if (y * sign.value > 0).all() else ():
        for ratio in _ratios(sample, plain, target, _MAX_OTHER_DEGREE):
            with suppress(TooLargeError):
                yield scaled(inverse(ratio), sign)
    if len(inputs) <= _MAX_WITH_ANGLES:
        angles = [k for k in inputs if is_angle(sample.inputs[k])]
        for some in dict.fromkeys([*((k,) for k in angles), tuple(angles)] if angles else []):
            yield from _ratios(sample, _with_angles(inputs, some), y, _MAX_OTHER_DEGREE)
