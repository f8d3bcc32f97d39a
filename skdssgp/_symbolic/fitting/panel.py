"""Rows in categories that share the form of a formula, and each have their own numbers."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._utils.decimals import significant
from ..._utils.typing import Indices
from ..formulas.formula import Factor, Formula, Number, Term, free_numbers
from .least_squares import Fit, FittingRows, Measurements
from .noise import Noise
from .uncertainty import Domain

MAX_STEPS = 40
# Rounding to this many digits adds less than this share of the variance to the loss.
_MAX_DIGITS, _ROUNDING = 13, 1e-16
# The categories on which a formula's sanity is checked.
_N_CHECKED = 8


class Fitted(NamedTuple):
    """A formula that is ``common`` to all rows, and by their codes some categories' ``own``."""

    common: Formula
    own: Mapping[int, Formula]
    loss: float

    @property
    def typical(self) -> Formula:
        """The formula of the commonest category, from which the others' are soon reached."""
        return next(iter(self.own.values()), self.common)

    def of_category(self, code: int) -> Formula:
        """Return the formula that holds for a category."""
        return self.own.get(code, self.common)


def refitted(formula: Formula, sample: FittingRows, least_digits: int = 3) -> Formula:
    """Return a formula fitted to rows without logarithms, with only the digits that matter."""
    fit = Fit(sample, formula)
    loss = fit.improve(sample.n_rows, MAX_STEPS, 10.0 ** (-1 - 2 * least_digits))
    jacobian, _ = fit.linearised(sample.n_rows)
    errors = np.sqrt(loss / (jacobian**2).sum(axis=1))
    digits = np.nan_to_num(np.log10(np.abs(fit.values) / errors), nan=_MAX_DIGITS) + 2
    digits = digits.clip(least_digits, _MAX_DIGITS).astype(int)
    rounded = fit.formula(np.array([*map(significant, fit.values.tolist(), digits.tolist())]))
    # An exponent that becomes whole is no longer a power of the absolute value.
    is_harmless = Fit(sample, rounded).loss() <= 1.1 * loss + _ROUNDING * sample.variance
    return rounded if is_harmless else fit.formula()


def _amplitude(term: Term) -> Term:
    """Return the term, or if a user has written its coefficient as a factor, the one in that."""
    for factor in () if term.coefficient.is_free else term.factors:
        match factor:
            case Factor((Term(Number(_, True), ()) as number,), Number(1.0, False)):
                return number
    return term


def _scaled_to(fit: Fit, sample: FittingRows) -> Fit:
    """Return a fit to a sample, with its outermost coefficients multiplied to suit the target."""
    outputs = fit.moved(sample, fit.values).outputs(sample.n_rows)
    factor = float((outputs * sample.weights) @ sample.y / (outputs**2 @ sample.weights))
    outermost = {id(_amplitude(term)) for term in fit.start}
    is_outermost = [id(own) in outermost for own in free_numbers(fit.start)]
    factor = factor if math.isfinite(factor) and factor else 1.0
    return fit.moved(sample, np.where(is_outermost, factor, 1.0) * fit.values)


class Panel:
    """The ``whole`` of some rows under a noise, and by their ``codes`` its ``parts``.

    Without codes there is one part. A part with too few rows for a form has the common numbers.
    """

    def __init__(self, rows: Measurements, noise: Noise, codes: Indices | None = None) -> None:
        self.whole = FittingRows(rows, noise, has_logarithms=False)
        self.has_categories = codes is not None
        self.places: dict[int, Indices] = {0: np.arange(len(rows.y))}
        self.parts = {0: self.whole}
        if codes is not None:
            self.places = rows_by_category(codes)
            self.parts = {
                code: FittingRows(rows.take(places), noise, has_logarithms=False)
                for code, places in self.places.items()
            }

    @cached_property
    def _domains(self) -> dict[int, Domain]:
        return {code: Domain(part) for code, part in [*self.parts.items()][:_N_CHECKED]}

    def _pooled(self, losses: Mapping[int, float]) -> float:
        total = sum(losses[code] * part.unit * part.n_rows for code, part in self.parts.items())
        return total / (self.whole.unit * self.whole.n_rows)

    def _improved(self, start: Fit, part: FittingRows, max_steps: int) -> tuple[float, Fit]:
        fits = start.moved(part, start.values), _scaled_to(start, part)
        fit = min(fits, key=Fit.loss)
        return fit.improve(part.n_rows, max_steps, 1e-6), fit

    def fit(self, formula: Formula, max_steps: int = MAX_STEPS) -> Fitted:
        """Return a formula with its numbers fitted."""
        start = Fit(self.whole, formula)
        loss, common = self._improved(start, self.whole, max_steps)
        if not self.has_categories:
            return Fitted(common.formula(), {}, loss)
        losses = {}
        own = {}
        for code, part in self.parts.items():
            if part.n_rows > len(start.values):
                tries = (self._improved(first, part, max_steps) for first in (start, common))
                losses[code], fit = min(tries, key=lambda pair: pair[0])
                own[code] = fit.formula()
            else:
                losses[code] = common.moved(part, common.values).loss()
        return Fitted(common.formula(), own, self._pooled(losses))

    def rounded(self, fitted: Fitted, least_digits: int) -> Fitted:
        """Return a fit `refitted` with only the digits that matter."""
        own = {k: refitted(f, self.parts[k], least_digits) for k, f in fitted.own.items()}
        return fitted._replace(common=refitted(fitted.common, self.whole, least_digits), own=own)

    def length(self, fitted: Fitted) -> float:
        """Return the description length of a fit."""
        return self.whole.description_length(fitted.common, fitted.loss, len(fitted.own) or 1)

    def domain_cost(self, fitted: Fitted) -> float:
        """Return the nats that a fit loses by being wild between its rows."""
        checked = [code for code in self._domains if code in fitted.own or not self.has_categories]
        return sum(self._domains[code].cost(fitted.of_category(code)) for code in checked)


def rows_by_category(codes: Indices) -> dict[int, Indices]:
    """Return the places of each code, from the commonest down."""
    distinct, counts = np.unique_counts(codes)
    ranked = distinct[np.argsort(-counts, kind="stable")].tolist()
    return {code: np.flatnonzero(codes == code) for code in ranked}
