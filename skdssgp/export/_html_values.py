"""How well a regressor does on the report's rows."""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

import numpy as np
from sklearn.metrics import auc

from .._model.model import Link
from .._training.prediction.predictor import Predictor
from ..monitor._metrics import ValueMetrics
from ..monitor._scan import Scan
from ._html_bands import bands
from ._html_figures import line_chart
from ._html_markup import NumberCell, group, number, paragraph, table
from ._html_metrics import TITLES
from ._html_rows import ReportRows


def _loss_title(metrics: ValueMetrics) -> str:
    loss = metrics.loss
    if loss.given_as is None:
        return loss.title
    at = "at power" if loss.given_as == "power" else "at"
    return f"{loss.title} {at} {metrics.parameter:g}"


class ValueReport:
    """The measures, figures and tables of a regressor.

    Under a log link, a row's exposure is its weight times the exponential of any offset, and its
    rate is its value over that exponential.
    """

    def __init__(self, scan: Scan, metrics: Mapping[str, float]) -> None:
        (model,) = scan.models
        rows = ReportRows.of(scan)
        self._model = model
        self._metrics = metrics
        self._y = rows.y
        self._weights = rows.weights
        self._predicted = rows.results
        self._mean = rows.mean
        self._loss = ValueMetrics(model, place=0, estimator=scan.estimators[0])
        self._quantile = self._loss.parameter if self._loss.loss.family == "pinball" else None
        self._has_rates = model.link is Link.LOG
        self._offsets = Predictor(model).offsets(rows.table) + np.zeros(len(rows.y))

    def _baseline(self) -> Any:
        """Return the predictions of a constant and any offset, fitted to these rows."""
        if self._has_rates:
            units = np.exp(self._offsets)
            # A deviance needs positive predictions, even if every value is zero.
            return units * max(self._mean(self._y) / self._mean(units), 1e-100)
        rest = self._y - self._offsets
        if self._quantile is None:
            return self._offsets + self._mean(rest)
        level = np.quantile(rest, self._quantile, weights=self._weights, method="inverted_cdf")
        return self._offsets + level

    def measures(self) -> Iterator[tuple[str, NumberCell]]:
        """Yield the names and values of the summary."""
        loss = self._metrics[self._loss.loss.metric]
        baseline = self._mean(self._loss.losses(self._y, self._baseline()))
        yield _loss_title(self._loss), number(loss)
        constant = "a constant and the offset" if self._model.has_offset else "a constant"
        yield f"The same for {constant}", number(baseline)
        yield "Share of that explained", number(1 - loss / baseline if baseline else np.nan)
        if self._quantile is not None:
            yield TITLES["share_at_or_below"], number(self._metrics["share_at_or_below"])
            return
        if not self._has_rates:
            yield "Root mean squared error", number(np.sqrt(loss))
        yield "Mean value", number(self._mean(self._y))
        yield "Mean prediction", number(self._mean(self._predicted))

    def sections(self) -> dict[str, Iterator[str]]:
        """Return the elements under each heading."""
        return {"Lift": self._lift()} if self._has_rates else {"Calibration": self._calibration()}

    def _calibration(self) -> Iterator[str]:
        banded = bands(self._predicted, self._y, self._weights, self._quantile)
        outcome = "mean value" if self._quantile is None else f"{self._quantile:g} quantile"
        lines = {"": (banded.predicted, banded.observed)}
        labels = ("mean prediction", f"observed {outcome}")
        yield paragraph("Each band is about a tenth of the rows, from the lowest predictions up.")
        chart = line_chart("Calibration", labels, lines, has_diagonal=True, has_markers=True)
        yield group("figures", [chart])
        rows = zip(count(1), banded.weights, banded.predicted, banded.observed)
        header = "Band", "Weight", "Mean prediction", f"Observed {outcome}"
        yield table((list(map(number, row)) for row in rows), header)

    def _lift(self) -> Iterator[str]:
        units = np.exp(self._offsets)
        exposures = self._weights * units
        observed = self._y / units
        # Rounded, or dividing by the offset would part rows that have the same rate.
        predicted = np.exp(np.log(self._predicted / units).round(10))
        banded = bands(predicted, observed, exposures)
        overall = np.average(observed, weights=exposures)
        places = np.arange(1, len(banded.weights) + 1)
        lines = {"observed": (places, banded.observed), "predicted": (places, banded.predicted)}
        figures = [line_chart("Lift", ("band", "rate"), lines, has_markers=True)]
        if overall:
            groups = np.unique_inverse(predicted).inverse_indices
            x, y = (
                np.append(0, np.bincount(groups, amounts).cumsum() / amounts.sum())
                for amounts in (exposures, exposures * observed)
            )
            title = f"Lorenz curve: Gini = {1 - 2 * auc(x, y):.3f}"
            labels = "share of exposure, lowest rate first", "share of the observed total"
            figures.append(line_chart(title, labels, {"": (x, y)}, has_diagonal=True))
        yield paragraph(
            "Each band is about a tenth of the exposure, from the lowest predicted rates up. A "
            "row's exposure is its weight, times the exponential of any offset. A band's lift is "
            f"its observed rate over that of all rows, which is {number(overall)}."
        )
        yield group("figures", figures)
        lifts = banded.observed / (overall or np.nan)
        columns = places, *banded, banded.observed / banded.predicted, lifts
        styles = "d", ".4g", ".4g", ".4g", ".2f", ".2f"
        rows = (list(map(number, row, styles)) for row in zip(*columns, strict=True))
        header = "Band", "Exposure", "Predicted rate", "Observed rate", "Observed / predicted"
        yield table(rows, (*header, "Lift"))
