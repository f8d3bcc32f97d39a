"""Fitting a formula in the user's units and under the user's loss, and measuring it."""

import math
from typing import NamedTuple

import numpy as np

from ..._utils.typing import Floats, Indices
from ..fitting.least_squares import Fit, FittingRows, Measurements
from ..fitting.noise import Noise
from ..fitting.panel import MAX_STEPS, Fitted, Panel
from ..fitting.uncertainty import left_out_residuals
from ..formulas.formula import Formula, Number, Term
from ..inputs.written import tidied

# The user's starting values may be far off, and the user may check the result to many digits.
_GIVEN_STEPS, _GIVEN_DIGITS, _LEAST_DIGITS = 2000, 8, 3
_MAX_LOSS = 1e300


class JudgedRows(NamedTuple):
    """The ``rows`` of which the first ``n_training`` were searched, and the others held out.

    ``codes`` are the categories that have their own numbers.
    """

    rows: Measurements
    n_training: int
    codes: Indices | None
    groups: Indices | None


class Verdict(NamedTuple):
    """A formula ``fitted`` to all rows, its description ``length``, its ``loss`` on new rows."""

    fitted: Fitted
    length: float
    loss: float


class Judge:
    """Compares forms under the ``likeliest`` noise, and fits numbers under that of the ``loss``."""

    def __init__(self, data: JudgedRows, loss: Noise, likeliest: Noise) -> None:
        rows, n_training, codes, self._groups = data
        self._data = data
        # Under the relative loss the two are one, but for the rounding of a change of units.
        likeliest = loss if loss.knee else likeliest
        self._loss = loss
        self._likeliest = likeliest
        self._all = {noise: Panel(rows, noise, codes) for noise in dict.fromkeys((loss, likeliest))}
        self._training = self._all
        self._held_out = None
        if n_training < len(rows.y):
            training = rows.take(slice(n_training))
            self._training = {noise: Panel(training, noise) for noise in self._all}
            self._held_out = FittingRows(rows.take(slice(n_training, None)), loss, False)
        self.panel = self._all[loss]

    @property
    def has_hold_out(self) -> bool:
        return self._held_out is not None

    def _new_residuals(self, fitted: Fitted) -> Floats:
        """Return the errors on rows that did not fit the numbers, with weights of mean 1."""
        if sample := self._held_out:
            _, residuals = Fit(sample, fitted.common).linearised(sample.n_rows)
            return residuals * math.sqrt(sample.unit / sample.rows.weights.mean())
        panel = self.panel
        errors = []
        for code, part in panel.parts.items():
            groups = None if self._groups is None else self._groups[panel.places[code]]
            if code in fitted.own or not panel.has_categories:
                residuals = left_out_residuals(part, fitted.of_category(code), groups)
            else:
                _, residuals = Fit(part, fitted.common).linearised(part.n_rows)
            errors.append(residuals * math.sqrt(part.unit))
        return np.concatenate(errors) / math.sqrt(panel.whole.rows.weights.mean())

    def _length(self, fitted: Fitted) -> float:
        """Return the description length of all rows, with the numbers from the training rows."""
        panel = self._all[self._likeliest]
        own = {k: tidied(f) for k, f in fitted.own.items()}
        fitted = fitted._replace(common=tidied(fitted.common), own=own)
        if self.has_hold_out:
            fitted = fitted._replace(loss=Fit(panel.whole, fitted.common).loss())
        return panel.length(fitted) + self._training[self._likeliest].domain_cost(fitted)

    def verdict(self, formula: Formula, is_given: bool = False) -> Verdict:
        """Return a formula, fitted and measured."""
        max_steps = _GIVEN_STEPS if is_given else MAX_STEPS
        panel = self._training[self._loss]
        fitted = panel.fit(formula, max_steps)
        if self._likeliest == self._loss:
            length = self._length(fitted)
        else:
            judged = self._training[self._likeliest].fit(formula, max_steps)
            length = self._length(judged) + panel.domain_cost(fitted)
        loss = self._loss.variance(self._new_residuals(fitted) / (self._loss.knee or 1.0))
        final = self.panel.fit(fitted.common) if self.has_hold_out else fitted
        return Verdict(
            fitted=self.panel.rounded(final, _GIVEN_DIGITS if is_given else _LEAST_DIGITS),
            length=length if length < math.inf else math.inf,
            loss=loss if loss < _MAX_LOSS else _MAX_LOSS,
        )

    def constant(self) -> Verdict:
        """Return the verdict on one number for all rows."""
        if self.panel.has_categories:
            return Judge(self._data._replace(codes=None), self._loss, self._likeliest).constant()
        return self.verdict((Term(Number(self.panel.whole.mean, True)),))
