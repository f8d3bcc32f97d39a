"""Rows in categories that share the form of a formula, and each have their own numbers."""

import math
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..._utils.decimals import significant
from ..._utils.typing import Indices
from ..formulas.formula import Factor, Formula, Number, Term, free, free_parts, with_numbers
from .domain import Domain
from .least_squares import Fit, FittingRows, Measurements
from .noise import Noise

MAX_STEPS = 40
MIN_DIGITS = 3
# Rounding to this many digits adds less than the share `_ROUNDING_LOSS` of the variance.
_MAX_DIGITS = 13
_ROUNDING_LOSS = 1e-16
# A formula's sanity is checked on this many of the commonest categories.
_N_CHECKED = 8


class PanelFit(NamedTuple):
    """A formula that is ``common`` to all rows, and the same fitted ``by_category``."""

    common: Formula
    by_category: Mapping[int, Formula]
    loss: float

    @property
    def typical(self) -> Formula:
        """The formula of the commonest category, from which the others' are soon reached."""
        return next(iter(self.by_category.values()), self.common)

    def of_category(self, code: int) -> Formula:
        """Return the formula that holds for a category."""
        return self.by_category.get(code, self.common)


def rows_by_category(codes: Indices) -> dict[int, Indices]:
    """Return the rows of each code, from the commonest down."""
    distinct, counts = np.unique_counts(codes)
    ranked = distinct[np.argsort(-counts, kind="stable")].tolist()
    return {code: np.flatnonzero(codes == code) for code in ranked}


def refitted(formula: Formula, sample: FittingRows, min_digits: int = MIN_DIGITS) -> Formula:
    """Return a formula refitted to rows without logarithms, with only the digits that matter."""
    fit = Fit(sample, formula)
    loss = fit.improve(MAX_STEPS, tolerance=10.0 ** (-1 - 2 * min_digits))
    jacobian, _ = fit.linearised()
    errors = np.sqrt(loss / (jacobian**2).sum(axis=1))
    digits = np.nan_to_num(np.log10(np.abs(fit.values) / errors), nan=_MAX_DIGITS) + 2
    digits = digits.clip(min_digits, _MAX_DIGITS).astype(int)
    rounded = with_numbers(formula, map(free, map(significant, fit.values, digits)))
    # An exponent that becomes whole is no longer a power of the absolute value.
    is_harmless = Fit(sample, rounded).loss() <= 1.1 * loss + _ROUNDING_LOSS * sample.variance
    return rounded if is_harmless else fit.formula()


def _amplitude(term: Term) -> Term:
    """Return the term, or if a user has written its coefficient as a factor, the one in that."""
    if not term.coefficient.is_free:
        for factor in term.factors:
            match factor:
                case Factor((Term(Number(is_free=True), ()) as number,), Number(1.0, False)):
                    return number
    return term


def _fitted(start: Fit, sample: FittingRows, max_steps: int) -> tuple[float, Fit]:
    """Return the loss and the fit on a sample, starting from a fit or from a multiple of it."""
    fit = start.moved(sample, start.values)
    outputs = fit.outputs()
    multiple = float((outputs * sample.weights) @ sample.y / (outputs**2 @ sample.weights))
    if math.isfinite(multiple) and multiple:
        amplitudes = {id(_amplitude(term)) for term in start.start}
        is_amplitude = [id(part) in amplitudes for part in free_parts(start.start)]
        multiplied = start.moved(sample, np.where(is_amplitude, multiple, 1.0) * start.values)
        fit = min(fit, multiplied, key=Fit.loss)
    return fit.improve(max_steps, tolerance=1e-6), fit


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
        self._domains = {code: Domain(self.parts[code]) for code in islice(self.parts, _N_CHECKED)}

    def fit(self, formula: Formula, max_steps: int = MAX_STEPS) -> PanelFit:
        """Return a formula with its numbers fitted."""
        start = Fit(self.whole, formula)
        loss, common = _fitted(start, self.whole, max_steps)
        if not self.has_categories:
            return PanelFit(common.formula(), {}, loss)
        squares = 0.0
        by_category = {}
        for code, part in self.parts.items():
            if part.n_rows > len(start.values):
                tries = (_fitted(first, part, max_steps) for first in (start, common))
                loss, fit = min(tries, key=lambda pair: pair[0])
                by_category[code] = fit.formula()
            else:
                loss = common.moved(part, common.values).loss()
            squares += loss * part.weight_unit * part.n_rows
        loss = squares / (self.whole.weight_unit * self.whole.n_rows)
        return PanelFit(common.formula(), by_category, loss)

    def rounded(self, fitted: PanelFit, min_digits: int) -> PanelFit:
        """Return a fit with only the digits that matter."""
        by_category = {
            code: refitted(formula, self.parts[code], min_digits)
            for code, formula in fitted.by_category.items()
        }
        return PanelFit(refitted(fitted.common, self.whole, min_digits), by_category, fitted.loss)

    def length(self, fitted: PanelFit) -> float:
        """Return the description length of a fit."""
        n_fits = len(fitted.by_category) or 1
        return self.whole.description_length(fitted.common, fitted.loss, n_fits)

    def is_fitted_alone(self, fitted: PanelFit, code: int) -> bool:
        """Return whether a part's numbers come from its own rows and no others."""
        return code in fitted.by_category or not self.has_categories

    def domain_cost(self, fitted: PanelFit) -> float:
        """Return the nats that a fit loses by being wild between its rows."""
        return sum(
            domain.cost(fitted.of_category(code))
            for code, domain in self._domains.items()
            if self.is_fitted_alone(fitted, code)
        )
