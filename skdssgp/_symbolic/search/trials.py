"""Quick fits of many candidates, each to the first few rows."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from ..fitting.least_squares import Fit, FittingRows
from ..formulas.formula import Formula, TooLargeError

# Most candidates are fitted to this many rows.
TRIAL_ROWS = 128


class Trial(NamedTuple):
    """A fit to the first ``n_rows`` rows, and its ``loss`` on all."""

    fit: Fit
    n_rows: int
    loss: float


def trials(
    sample: FittingRows,
    formulas: Iterable[Formula],
    max_steps: int = 48,
    n_rows: int = TRIAL_ROWS,
    tolerance: float = 1e-4,
) -> Iterator[Trial]:
    """Yield each formula fitted to the first rows, unless it is too large."""
    n_rows = min(n_rows, sample.n_rows)
    for formula in formulas:
        with suppress(TooLargeError):
            fit = Fit(sample, formula)
            fit.improve(max_steps, n_rows, tolerance)
            yield Trial(fit, n_rows, fit.loss())
