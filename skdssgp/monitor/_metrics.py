"""The metrics of a model: their values from a first pass, and each row's influence on them.

A metric is a ratio of two weighted sums over the rows, or comes from a histogram of the scores.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._glm.losses.catalogue import LOSSES
from .._glm.losses.links import probabilities
from .._model.model import Link, Model, checked_event
from .._utils.statistics import ratios
from .._utils.typing import Floats, Mask
from ._histogram import Histogram
from ._intervals import Estimate, MetricRange
from ._scan import Scan, ScoredRows, added

RANKING_NAMES = "roc_auc", "average_precision"
_SHARE_NAMES = "precision", "recall", "accuracy", "share_at_or_below"


class Ratio(NamedTuple):
    """A metric that is the weighted sum of its ``numerators`` over that of its ``denominators``."""

    numerators: Any
    denominators: Any = 1.0


class Summary(NamedTuple):
    """A first pass over some rows.

    For each `Ratio`, ``sums`` has the numerator, the denominator, and the denominator under squared
    weights. Each ranked class has a histogram of the weights of the other rows and of its own. The
    outcomes have a total ``weight``, a ``mean``, and a sum of squares about that, their ``spread``.
    """

    sums: dict[str, Floats]
    histograms: dict[int, Histogram]
    weight: float
    mean: float
    spread: float

    def plus(self, other: Self) -> Self:
        weight = self.weight + other.weight
        gap = other.mean - self.mean
        return type(self)(
            sums=added(self.sums, other.sums),
            histograms=added(self.histograms, other.histograms),
            weight=weight,
            mean=self.mean + gap * other.weight / weight,
            spread=self.spread + other.spread + gap**2 * self.weight * other.weight / weight,
        )


class Ranking(NamedTuple):
    """The AUC and the average precision, and the influence on each by class and bin."""

    values: Floats
    influences: Floats

    @classmethod
    def of(cls, histogram: Histogram) -> Self:
        others, events = histogram.sums
        n_others, n_events = histogram.sums.sum(axis=1)
        # The share of the events that outrank each bin, and of the other rows that it outranks.
        beaten = 1 - ratios(events.cumsum() - events / 2, n_events)
        beating = ratios(others.cumsum() - others / 2, n_others)
        auc = ratios(events @ beating, n_events)
        on_auc = ratios(beaten - auc, n_others), ratios(beating - auc, n_events)
        flagged = (others + events)[::-1].cumsum()[::-1]
        caught = events[::-1].cumsum()[::-1]
        precisions = caught / flagged
        average = ratios(events @ precisions, n_events)
        # A row changes the precision at every event that it outranks.
        of_other = -(events * precisions / flagged).cumsum()
        of_event = of_other + (events / flagged).cumsum() + precisions - average
        on_average = ratios(of_other, n_events), ratios(of_event, n_events)
        return cls(np.array([auc, average]), np.array([on_auc, on_average]))


def predicted_classes(model: Model, scores: Floats) -> NDArray[Any]:
    """Return the index of the class that a classifier predicts for each row."""
    if model.link is Link.LOGIT:
        return (scores > model.threshold).view(np.uint8)
    return scores.argmax(axis=1)


def flagged_rows(model: Model, scores: Floats) -> Mask:
    """Return for each row whether a classifier predicts its event."""
    return predicted_classes(model, scores) == model.event


def _ratio_sums(ratio: Ratio, weights: Floats, has_counts: bool) -> Floats:
    weighted = ratio.denominators * weights
    numerator = ratio.numerators.astype(float, copy=False) @ weights
    # A count stands for so many rows of weight 1, whose squares are 1.
    under_squares = weighted.sum() if has_counts else weighted @ weights
    return np.array([numerator, weighted.sum(), under_squares])


class Metrics(ABC):
    """The metrics of the model at some ``place`` among those of a scan."""

    def __init__(self, model: Model, place: int) -> None:
        self._model = model
        self._place = place

    @abstractmethod
    def _ratios(self, rows: ScoredRows) -> dict[str, Ratio]:
        """Return the metrics that are ratios, by name."""

    def _histograms(self, rows: ScoredRows, limit: float) -> dict[int, Histogram]:
        return {}

    def summary(self, rows: ScoredRows, has_counts: bool, limit: float) -> Summary:
        """Return the first pass over some rows."""
        weights = rows.weights
        sums = {
            name: _ratio_sums(ratio, weights, has_counts)
            for name, ratio in self._ratios(rows).items()
        }
        mean = float(np.average(rows.y, weights=weights))
        spread = float(np.square(rows.y - mean) @ weights)
        histograms = self._histograms(rows, limit)
        return Summary(sums, histograms, weight=weights.sum(), mean=mean, spread=spread)

    def estimates(self, summary: Summary) -> dict[str, Estimate]:
        """Return each metric by its name."""
        result = {}
        for name, (numerator, denominator, under_squares) in summary.sums.items():
            value = float(ratios(numerator, denominator))
            if name == "observed_over_expected" and self._model.link is Link.IDENTITY:
                result[name] = Estimate(MetricRange.ANY, value, n_rows=math.inf)
            else:
                kind = MetricRange.SHARE if name in _SHARE_NAMES else MetricRange.POSITIVE
                effective_rows = float(ratios(denominator**2, under_squares))
                result[name] = Estimate(kind, value, effective_rows)
        return result

    def influences(self, rows: ScoredRows, summary: Summary) -> dict[str, Floats]:
        """Return by metric how much it changes with the weight of each row."""
        result = {}
        for name, ratio in self._ratios(rows).items():
            numerator, denominator, _ = summary.sums[name]
            residuals = ratio.numerators - ratios(numerator, denominator) * ratio.denominators
            result[name] = ratios(residuals, denominator)
        return result


class ClassMetrics(Metrics):
    """The metrics of a classifier. Of more than two classes, rankings are averaged over them."""

    def __init__(self, model: Model, place: int) -> None:
        super().__init__(model, place)
        self._ranked = list(model.class_indices)
        if model.link is Link.LOGIT:
            self._ranked = [checked_event(model.event, model.classes, "A model's performance")]

    def _ratios(self, rows: ScoredRows) -> dict[str, Ratio]:
        event = self._model.event
        scores = rows.results[self._place]
        proba = probabilities(scores)
        predicted = predicted_classes(self._model, scores)
        of_true_class = np.take_along_axis(proba, rows.y[:, None], axis=1)[:, 0]
        result = {"log_loss": Ratio(-np.log(np.maximum(of_true_class, np.finfo(float).eps)))}
        if event is not None:
            is_event = rows.y == event
            is_flagged = predicted == event
            is_caught = is_event & is_flagged
            result["observed_over_expected"] = Ratio(is_event, proba[:, event])
            result["precision"] = Ratio(is_caught, is_flagged)
            result["recall"] = Ratio(is_caught, is_event)
        result["accuracy"] = Ratio(predicted == rows.y)
        return result

    def _histograms(self, rows: ScoredRows, limit: float) -> dict[int, Histogram]:
        proba = probabilities(rows.results[self._place])
        histograms = {}
        for k in self._ranked:
            figures = np.array([rows.y != k, rows.y == k]) * rows.weights
            histograms[k] = Histogram.of(proba[:, k], figures, are_probabilities=True, limit=limit)
        return histograms

    def _present(self, summary: Summary) -> dict[int, Histogram]:
        """Return the histograms of the classes that have rows; if none has, all of them."""
        histograms = summary.histograms
        return {k: histograms[k] for k in histograms if histograms[k].sums[1].any()} or histograms

    def estimates(self, summary: Summary) -> dict[str, Estimate]:
        histograms = self._present(summary).values()
        values = np.mean([Ranking.of(histogram).values for histogram in histograms], axis=0)
        by_ratio = super().estimates(summary)
        rarest = min(histogram.sums.sum(axis=1).min() for histogram in histograms) / summary.weight
        n_rows = rarest * by_ratio["accuracy"].n_rows
        by_ranking = {
            name: Estimate(MetricRange.SHARE, value, n_rows)
            for name, value in zip(RANKING_NAMES, values, strict=True)
        }
        return by_ranking | by_ratio

    def influences(self, rows: ScoredRows, summary: Summary) -> dict[str, Floats]:
        proba = probabilities(rows.results[self._place])
        present = self._present(summary)
        total = np.zeros((len(RANKING_NAMES), len(proba)))
        for k, histogram in present.items():
            by_cell = Ranking.of(histogram).influences.reshape(len(total), -1)
            cells = (rows.y == k) * len(histogram.lows) + histogram.places(proba[:, k])
            total += by_cell.take(cells, axis=1) / len(present)
        return dict(zip(RANKING_NAMES, total, strict=True)) | super().influences(rows, summary)


class ValueMetrics(Metrics):
    """The metrics of a regressor, of which the first is its own loss."""

    def __init__(self, model: Model, place: int, estimator: Any) -> None:
        super().__init__(model, place)
        # The relative and robust losses of a formula have no metric in scikit-learn.
        self.loss = LOSSES.get(estimator.loss, LOSSES["squared_error"])
        self.parameter = self.loss.parameter_of(estimator)

    def losses(self, y: Floats, predicted: Floats) -> Floats:
        """Return the model's own loss of each row."""
        return self.loss.row_losses(y, predicted, self.parameter)

    def _ratios(self, rows: ScoredRows) -> dict[str, Ratio]:
        y = rows.y
        predicted = rows.results[self._place]
        result = {
            self.loss.metric: Ratio(self.losses(y, predicted)),
            "mean_squared_error": Ratio(np.square(y - predicted)),
            "mean_absolute_error": Ratio(np.abs(y - predicted)),
        }
        if self.loss.family == "pinball":
            return result | {"share_at_or_below": Ratio(y <= predicted)}
        return result | {"observed_over_expected": Ratio(y, predicted)}

    def estimates(self, summary: Summary) -> dict[str, Estimate]:
        result = super().estimates(summary)
        squared = result["mean_squared_error"]
        unexplained = float(ratios(squared.value * summary.weight, summary.spread))
        return result | {"r2": Estimate(MetricRange.ANY, 1 - unexplained, math.inf)}

    def influences(self, rows: ScoredRows, summary: Summary) -> dict[str, Floats]:
        unexplained = 1 - self.estimates(summary)["r2"].value
        errors = np.square(rows.y - rows.results[self._place])
        on_r2 = ratios(unexplained * np.square(rows.y - summary.mean) - errors, summary.spread)
        return super().influences(rows, summary) | {"r2": on_r2}


def metrics_of(scan: Scan) -> Sequence[Metrics]:
    """Return the metrics of each of a scan's models. Deviances are all at the last one's power."""
    if not scan.models[0].link.is_regression:
        return [ClassMetrics(model, place) for place, model in enumerate(scan.models)]
    metrics = [
        ValueMetrics(model, place, scan.estimators[place])
        for place, model in enumerate(scan.models)
    ]
    if metrics[0].loss is metrics[-1].loss is LOSSES["tweedie"]:
        metrics[0].parameter = metrics[-1].parameter
    return metrics
