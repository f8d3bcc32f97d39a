"""Fitting a formula in the user's units and under the user's loss, and measuring it."""

import math
from typing import NamedTuple

import numpy as np

from ..._utils.typing import Floats, Indices
from ..fitting.least_squares import Fit, FittingRows
from ..fitting.noise import Noise, finite_loss
from ..fitting.panel import MAX_STEPS, MIN_DIGITS, Panel, PanelFit
from ..fitting.uncertainty import left_out_residuals
from ..formulas.algebra import with_joined_numbers
from ..formulas.formula import Formula
from ..inputs.experiment import Experiment

# The user's starting values may be far off, and the user may check the result to many digits.
_GIVEN_STEPS = 2000
_GIVEN_DIGITS = 8


class Verdict(NamedTuple):
    """A formula ``fitted`` to all rows, its description ``length``, its ``loss`` on new rows."""

    fitted: PanelFit
    length: float
    loss: float


class Judge:
    """Compares forms under the ``likeliest`` noise, and fits numbers under that of the loss.

    Each category of the ``codes`` has its own numbers. ``panel`` has all the rows.
    """

    def __init__(self, experiment: Experiment, likeliest: Noise, codes: Indices | None) -> None:
        rows = experiment.user_rows
        n_training = len(experiment.split.training)
        self._groups = experiment.groups
        self._noise = experiment.noise
        # Under the relative loss the two are one, but for the rounding of a change of units.
        self._likeliest = self._noise if self._noise.knee else likeliest
        self._all = {noise: Panel(rows, noise, codes) for noise in {self._noise, self._likeliest}}
        self.panel = self._all[self._noise]
        self._training = self._all
        self.validation = None
        if n_training < len(rows.y):
            training = rows.take(slice(n_training))
            self._training = {noise: Panel(training, noise) for noise in self._all}
            validation = rows.take(slice(n_training, None))
            self.validation = FittingRows(validation, self._noise, has_logarithms=False)

    def _new_residuals(self, fitted: PanelFit) -> Floats:
        """Return the errors on rows that did not fit the numbers, with weights of mean 1."""
        if sample := self.validation:
            _, residuals = Fit(sample, fitted.common).linearised()
            return residuals * math.sqrt(sample.weight_unit / sample.rows.weights.mean())
        panel = self.panel
        errors = []
        for code, part in panel.parts.items():
            if panel.is_fitted_alone(fitted, code):
                groups = None if self._groups is None else self._groups[panel.places[code]]
                residuals = left_out_residuals(part, fitted.of_category(code), groups)
            else:
                _, residuals = Fit(part, fitted.common).linearised()
            errors.append(residuals * math.sqrt(part.weight_unit))
        return np.concatenate(errors) / math.sqrt(panel.whole.rows.weights.mean())

    def _length(self, fitted: PanelFit) -> float:
        """Return the description length of all rows, with the numbers from the training rows."""
        panel = self._all[self._likeliest]
        common = with_joined_numbers(fitted.common)
        by_category = {
            code: with_joined_numbers(formula) for code, formula in fitted.by_category.items()
        }
        loss = Fit(panel.whole, common).loss() if self.validation else fitted.loss
        fitted = PanelFit(common, by_category, loss)
        return panel.length(fitted) + self._training[self._likeliest].domain_cost(fitted)

    def verdict(self, formula: Formula, is_given: bool = False) -> Verdict:
        """Return a formula, fitted and measured."""
        max_steps = _GIVEN_STEPS if is_given else MAX_STEPS
        training = self._training[self._noise]
        fitted = training.fit(formula, max_steps)
        if self._likeliest == self._noise:
            length = self._length(fitted)
        else:
            compared = self._training[self._likeliest].fit(formula, max_steps)
            length = self._length(compared) + training.domain_cost(fitted)
        loss = self._noise.variance(self._new_residuals(fitted) / (self._noise.knee or 1.0))
        if self.validation:
            fitted = self.panel.fit(fitted.common)
        return Verdict(
            fitted=self.panel.rounded(fitted, _GIVEN_DIGITS if is_given else MIN_DIGITS),
            length=math.inf if math.isnan(length) else length,
            loss=finite_loss(loss),
        )
