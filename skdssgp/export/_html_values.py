"""How well a regressor does on the report's rows."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import metrics

from .._estimators.wrappers.unwrapping import LabelledTable
from .._model.model import Link, Model
from .._training.prediction.predictor import Predictor
from ._html_bands import bands
from ._html_figures import line_chart
from ._html_markup import Number, group, number, paragraph, table


def _own_loss(estimator: Any) -> tuple[str, Callable[..., float], float | None]:
    """Return the name and the metric of a regressor's loss, and any quantile that it predicts."""
    match estimator.loss:
        case "squared_error":
            return "Mean squared error", metrics.mean_squared_error, None
        case "absolute_error":
            return "Mean absolute error", metrics.mean_absolute_error, 0.5
        case "quantile":
            pinball = partial(metrics.mean_pinball_loss, alpha=estimator.quantile)
            return f"Pinball loss at {estimator.quantile:g}", pinball, estimator.quantile
        case "poisson":
            return "Poisson deviance", metrics.mean_poisson_deviance, None
        case "gamma":
            return "Gamma deviance", metrics.mean_gamma_deviance, None
    tweedie = partial(metrics.mean_tweedie_deviance, power=estimator.power)
    return f"Tweedie deviance at power {estimator.power:g}", tweedie, None


class ValueReport:
    """The measures, figures and tables of a regressor.

    Under a log link, a row's exposure is its weight times the exponential of any offset, and its
    rate is its value over that exponential.
    """

    def __init__(self, estimator: Any, model: Model, rows: LabelledTable) -> None:
        self._model, self._y, self._weights = model, rows.y, rows.weights
        self._name, self._metric, self._quantile = _own_loss(estimator)
        predictor, self._has_rates = Predictor(model), model.link is Link.LOG
        self._predicted = predictor.predictions(rows.table)
        self._offsets = predictor.offsets(rows.table) + np.zeros(len(rows.y))
        self._units = np.exp(self._offsets) if self._has_rates else np.ones(len(rows.y))

    def _mean(self, values: Any) -> float:
        return float(np.average(values, weights=self._weights))

    def _baseline(self) -> Any:
        """Return the predictions of a constant and any offset, fitted to these rows."""
        if self._has_rates:
            return self._units * max(self._mean(self._y) / self._mean(self._units), 1e-100)
        rest = self._y - self._offsets
        if self._quantile is None:
            return self._offsets + self._mean(rest)
        level = np.quantile(rest, self._quantile, weights=self._weights, method="inverted_cdf")
        return self._offsets + level

    def measures(self) -> Iterator[tuple[str, Number]]:
        """Yield the names and values of the summary."""
        y, predicted = self._y, self._predicted
        loss, baseline = (
            self._metric(y, own, sample_weight=self._weights)
            for own in (predicted, self._baseline())
        )
        yield self._name, number(loss)
        yield (
            f"The same for a constant{' and the offset' * self._model.has_offset}",
            number(baseline),
        )
        yield "Share of that explained", number(1 - loss / baseline if baseline else np.nan)
        if self._quantile is not None:
            yield "Share of values at or below the prediction", number(self._mean(y <= predicted))
            return
        if not self._has_rates:
            yield "Root mean squared error", number(np.sqrt(loss))
        yield "Mean value", number(self._mean(y))
        yield "Mean prediction", number(self._mean(predicted))

    def sections(self) -> dict[str, Iterator[str]]:
        """Return the elements under each heading."""
        return {"Lift": self._lift()} if self._has_rates else {"Calibration": self._calibration()}

    def _calibration(self) -> Iterator[str]:
        own = bands(self._predicted, self._y, self._weights, self._quantile)
        outcome = "mean value" if self._quantile is None else f"{self._quantile:g} quantile"
        lines, labels = {"": own[1:]}, ("mean prediction", f"observed {outcome}")
        yield paragraph("Each band is about a tenth of the rows, from the lowest predictions up.")
        chart = line_chart("Calibration", labels, lines, has_diagonal=True, has_markers=True)
        yield group("figures", [chart])
        rows = (map(number, (k, *row)) for k, row in enumerate(zip(*own, strict=True), start=1))
        yield table(map(tuple, rows), ("Band", "Weight", *map(str.capitalize, labels)))

    def _lift(self) -> Iterator[str]:
        exposures, observed = self._weights * self._units, self._y / self._units
        # Rounded, or dividing by the offset would part rows that have the same rate.
        predicted = np.exp(np.log(self._predicted / self._units).round(10))
        own, overall = (
            bands(predicted, observed, exposures),
            np.average(observed, weights=exposures),
        )
        places = np.arange(1, len(own.weights) + 1)
        lines = {"observed": (places, own.observed), "predicted": (places, own.predicted)}
        figures = [line_chart("Lift", ("band", "rate"), lines, has_markers=True)]
        if overall:
            groups = np.unique_inverse(predicted).inverse_indices
            x, y = (
                np.append(0, np.bincount(groups, w).cumsum() / w.sum())
                for w in (exposures, exposures * observed)
            )
            title = f"Lorenz curve: Gini = {1 - 2 * metrics.auc(x, y):.3f}"
            labels = "share of exposure, lowest rate first", "share of the observed total"
            figures.append(line_chart(title, labels, {"": (x, y)}, has_diagonal=True))
        yield paragraph(
            "Each band is about a tenth of the exposure, from the lowest predicted rates up. A "
            "row's exposure is its weight, times the exponential of any offset. A band's lift is "
            f"its observed rate over that of all rows, which is {number(overall)}."
        )
        yield group("figures", figures)
        columns = places, *own, own.observed / own.predicted, own.observed / (overall or np.nan)
        styles = "d", ".4g", ".4g", ".4g", ".2f", ".2f"
        rows = ([*map(number, row, styles)] for row in zip(*columns, strict=True))
        header = "Band", "Exposure", "Predicted rate", "Observed rate", "Observed / predicted"
        yield table(rows, (*header, "Lift"))
