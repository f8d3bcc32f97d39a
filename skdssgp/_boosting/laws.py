"""Finding a few programs whose sum is all but the whole of a regressor's target."""

from collections.abc import Sequence

import numpy as np

from .._utils.typing import Floats, Floats32

_MAX_TERMS = 6
# A law leaves no more than this share of the variance.
_MAX_UNEXPLAINED = 0.02
# Each of its terms divides what is left by this much.
_MIN_FACTOR = 1.5
# What float32 rounding leaves of an exact law.
_EXACT = 1e-12


def sparse_law(outputs: Floats, lengths: Sequence[int], y: Floats32, weights: Floats) -> list[int]:
    """Return the rows of ``outputs`` that make a law, or none, by stepwise least squares.

    Boosting would reach the same error with more terms, as its ridge spreads weight among them.
    """
    if not len(outputs):
        return []
    columns = np.vstack([outputs, y]).astype(np.float64)
    with np.errstate(all="ignore"):
        columns = (columns - columns @ weights[:, None]) * np.sqrt(weights)
        columns = np.nan_to_num(columns / np.linalg.norm(columns, axis=1, keepdims=True))
    gram = columns @ columns.T + np.diag([1e-14] * len(outputs) + [_EXACT])

    def remainder(terms: list[int]) -> Floats:
        """Return the Gram matrix of what the terms leave of every column."""
        return gram - gram[:, terms] @ np.linalg.solve(gram[np.ix_(terms, terms)], gram[terms])

    # The best pair comes first, since the best single term may be neither of a law's two.
    r, c, penalties = gram[-1, :-1], gram[:-1, :-1], 1 + 0.02 * np.array(lengths)
    explained = (r**2 + r[:, None] ** 2 - 2 * c * np.outer(r, r)) / np.maximum(1 - c**2, 1e-10)
    pairs = np.where(1 - c**2 > 1e-8, np.maximum(1 - explained, 1e-9), 2) * np.outer(
        penalties, penalties
    )
    chosen = list(dict.fromkeys(divmod(int(pairs.argmin()), len(r))))
    for _ in range(min(_MAX_TERMS, len(y) // 10) - 2):
        left = remainder(chosen)
        own = left.diagonal()[:-1]
        after = left[-1, -1] - np.where(own > 1e-10, left[-1, :-1] ** 2 / np.maximum(own, 1e-10), 0)
        best = int(np.argmin(np.maximum(after, _EXACT) * penalties))
        if left[-1, -1] < 10 * _EXACT or own[best] <= 1e-10:
            break
        chosen.append(best)
    while chosen:
        without = [remainder([k for k in chosen if k != term])[-1, -1] for term in chosen]
        if min(without) > _MIN_FACTOR * max(remainder(chosen)[-1, -1], 10 * _EXACT):
            break
        del chosen[int(np.argmin(without))]
    return chosen if remainder(chosen)[-1, -1] < _MAX_UNEXPLAINED else []
