"""Monomials as the columns of a linear regression, and the stepwise choice among such columns."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..._utils.typing import Floats

MAX_DEGREE = 8
# Rounding leaves this share of the target's sum of squares.
_ROUNDING = 1e-24

# A product of inputs, each with the exponent 1 or -1. An input is repeated for a higher power.
Monomial = tuple[tuple[int, int], ...]


def monomials_of(
    factors: Sequence[tuple[int, int]], x: Floats
) -> Iterator[tuple[Monomial, Floats]]:
    """Yield the products of some powers 1 and -1 of inputs, by degree, each with its values."""
    latest: list[tuple[Monomial, Floats]] = [((), np.ones(x.shape[1]))]
    yield from latest
    columns = [x[k] ** float(sign) for k, sign in factors]
    for _ in range(MAX_DEGREE):
        parents = latest
        latest = []
        for monomial, values in parents:
            for factor, column in zip(factors, columns, strict=True):
                if not monomial or monomial[-1] == factor or monomial[-1][0] < factor[0]:
                    latest.append(((*monomial, factor), values * column))
                    yield latest[-1]


def forward_selection(
    columns: Floats, target: Floats, prices: Any = 1.0
) -> Iterator[tuple[int, float]]:
    """Yield in turn the column that gains most for its price, and the squared error after it."""
    units = columns / np.linalg.norm(columns, axis=1, keepdims=True)
    units[~np.isfinite(units)] = 0.0
    basis = np.empty((0, len(target)))
    residuals = target
    new_shares = (units**2).sum(axis=1)
    while 2 * len(basis) < len(target) and residuals @ residuals > _ROUNDING * (target @ target):
        gains = np.where(new_shares > 1e-11, (units @ residuals) ** 2 / new_shares, 0.0) / prices
        k = int(gains.argmax())
        if not gains[k] > 0:
            return
        # The second projection removes what the rounding of the first has left.
        direction = units[k] - (basis @ units[k]) @ basis
        direction -= (basis @ direction) @ basis
        direction /= np.linalg.norm(direction)
        basis = np.vstack([basis, direction])
        residuals = residuals - (direction @ residuals) * direction
        new_shares -= (units @ direction) ** 2
        yield k, float(residuals @ residuals)


def backward_elimination(
    columns: Floats, target: Floats, chosen: list[int], min_gain: float, max_kept: int
) -> tuple[list[int], Floats]:
    """Return the ``chosen`` columns that divide the loss by ``min_gain``, and their weights."""
    while chosen:
        kept = columns[chosen]
        norms = np.linalg.norm(kept, axis=1)
        inverse = np.linalg.pinv(kept.T / norms)
        weights = inverse @ target
        rises = weights**2 / (inverse**2).sum(axis=1)
        loss = ((target - weights / norms @ kept) ** 2).sum() + _ROUNDING * (target @ target)
        if len(chosen) <= max_kept and rises.min() > (min_gain - 1) * loss:
            return chosen, weights / norms
        del chosen[rises.argmin()]
    return [], np.empty(0)
