"""The losses that a regressor can be given by name: one record for each."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import xlogy

from ..._model.model import Link
from ..._utils.typing import Floats


class NamedLoss(NamedTuple):
    """What the estimators, the metrics and the report know of a loss.

    ``metric`` is scikit-learn's name for its mean, and ``title`` that for a reader. Its ``family``
    is "tweedie", with a power, or "pinball", with a quantile, or "gaussian". That number is its
    ``parameter``, unless the user gives it as the estimator's parameter of the name ``given_as``.
    ``row_losses(y, predictions, parameter)`` is the loss in the user's units.
    """

    metric: str
    title: str
    family: Literal["gaussian", "pinball", "tweedie"]
    row_losses: Callable[[Floats, Floats, float], Floats]
    parameter: float = 0.0
    given_as: str | None = None

    @property
    def link(self) -> Link:
        return Link.LOG if self.family == "tweedie" else Link.IDENTITY

    def parameter_of(self, estimator: object) -> float:
        """Return the power or the quantile of this loss in an estimator."""
        return float(getattr(estimator, self.given_as)) if self.given_as else self.parameter


def _squared_errors(y: Floats, predictions: Floats, _: float) -> Floats:
    return np.square(y - predictions)


def _absolute_errors(y: Floats, predictions: Floats, _: float) -> Floats:
    return np.abs(y - predictions)


def _pinball_losses(y: Floats, predictions: Floats, quantile: float) -> Floats:
    errors = y - predictions
    return errors * np.where(errors < 0, quantile - 1, quantile)


def _deviances(y: Floats, means: Floats, power: float) -> Floats:
    if y.min() < 0 or (power == 2 and not y.all()):
        least = "positive" if power == 2 else "zero or more"
        raise ValueError(f"y must be {least} under this model's loss.")
    if power == 1:
        return 2 * (xlogy(y, y / means) - y + means)
    if power == 2:
        return 2 * (np.log(means / y) + y / means - 1)
    down = 1 - power
    up = 2 - power
    return 2 * (y**up / (down * up) - y * means**down / down + means**up / up)


LOSSES = {
    "squared_error": NamedLoss(
        metric="mean_squared_error",
        title="Mean squared error",
        family="gaussian",
        row_losses=_squared_errors,
    ),
    "absolute_error": NamedLoss(
        metric="mean_absolute_error",
        title="Mean absolute error",
        family="pinball",
        row_losses=_absolute_errors,
        parameter=0.5,
    ),
    "poisson": NamedLoss(
        metric="mean_poisson_deviance",
        title="Poisson deviance",
        family="tweedie",
        row_losses=_deviances,
        parameter=1.0,
    ),
    "gamma": NamedLoss(
        metric="mean_gamma_deviance",
        title="Gamma deviance",
        family="tweedie",
        row_losses=_deviances,
        parameter=2.0,
    ),
    "tweedie": NamedLoss(
        metric="mean_tweedie_deviance",
        title="Tweedie deviance",
        family="tweedie",
        row_losses=_deviances,
        given_as="power",
    ),
    "quantile": NamedLoss(
        metric="mean_pinball_loss",
        title="Pinball loss",
        family="pinball",
        row_losses=_pinball_losses,
        given_as="quantile",
    ),
}
