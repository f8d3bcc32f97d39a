"""The metrics of a model: their values from a first pass, and each row's influence on them.

A metric is a ratio of two weighted sums over the rows, or comes from a histogram of the scores.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._glm.losses.catalogue import LOSSES
from .._glm.losses.links import probabilities
from .._model.model import Link, Model, checked_event
from .._utils.statistics import ratios
from .._utils.typing import Floats, Mask
from ._histogram import Histogram
from ._intervals import MetricRange
from ._scan import Scan, ScoredRows

RANKING_NAMES = "roc_auc", "average_precision"


class Ratio(NamedTuple):
    """A metric that is the weighted sum of its ``numerators`` over that of its ``denominators``."""

    numerators: Any
    denominators: Any = 1.0


class Summary(NamedTuple):
    """A first pass over some rows.

    For each `Ratio`, ``sums`` has the numerator, the denominator, and the denominator with each row
    weighted once more. The ``histograms`` have the weights of the other rows and of the events. The
    outcomes have a total ``weight``, a ``mean``, and a sum of squares about that, their ``spread``.
    """

    sums: Floats
    histograms: list[Histogram]
    weight: float
    mean: float
    spread: float

    def plus(self, other: Self) -> Self:
        weight = self.weight + other.weight
        gap = other.mean - self.mean
        return type(self)(
            sums=self.sums + other.sums,
            histograms=[*map(Histogram.plus, self.histograms, other.histograms)],
            weight=weight,
            mean=self.mean + gap * other.weight / weight,
            spread=self.spread + other.spread + gap**2 * self.weight * other.weight / weight,
        )


class Estimate(NamedTuple):
    """A metric's value, and the rows behind it. See `interval`."""

    kind: MetricRange
    value: float
    n_rows: float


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
        flagged, caught = (own[::-1].cumsum()[::-1] for own in (others + events, events))
        precisions = caught / flagged
        average = ratios(events @ precisions, n_events)
        # A row changes the precision at every event that it outranks.
        of_other = -(events * precisions / flagged).cumsum()
        of_event = of_other + (events / flagged).cumsum() + precisions - average
        on_average = ratios(of_other, n_events), ratios(of_event, n_events)
        return cls(np.array([auc, average]), np.array([on_auc, on_average]))


def flagged_rows(model: Model, scores: Floats) -> Mask:
    """Return for each row whether a classifier predicts its event, at its own threshold."""
    if model.link is Link.LOGIT:
        event = checked_event(model.event, model.classes, "What a model flags")
        return (scores > model.threshold) == bool(event)
    return scores.argmax(axis=1) == model.event


def _ratio_sums(ratio: Ratio, weights: Floats, has_counts: bool) -> list[float]:
    weighted = ratio.denominators * weights
    again = weighted.sum() if has_counts else weighted @ weights
    return [ratio.numerators.astype(float, copy=False) @ weights, weighted.sum(), again]


class Metrics(ABC):
    """The metrics of the model at some ``place`` among those of a scan."""

    # The name and the range of each of the `_ratios`.
    _kinds: dict[str, MetricRange]

    def __init__(self, model: Model, place: int) -> None:
        self._model = model
        self._place = place

    @abstractmethod
    def _ratios(self, rows: ScoredRows) -> list[Ratio]:
        """Return the metrics that are ratios."""

    def _histograms(self, rows: ScoredRows, limit: float) -> list[Histogram]:
        return []

    def summary(self, rows: ScoredRows, has_counts: bool, limit: float) -> Summary:
        """Return the first pass over some rows."""
        weights = rows.weights
        sums = np.array([_ratio_sums(ratio, weights, has_counts) for ratio in self._ratios(rows)])
        mean = float(np.average(rows.y, weights=weights))
        spread = float(np.square(rows.y - mean) @ weights)
        return Summary(sums, self._histograms(rows, limit), weights.sum(), mean, spread)

    def estimates(self, summary: Summary) -> dict[str, Estimate]:
        """Return each metric by its name."""
        numerators, denominators, again = summary.sums.T
        has_ends = [kind is not MetricRange.ANY for kind in self._kinds.values()]
        n_rows = np.where(has_ends, ratios(denominators**2, again), math.inf)
        figures = ratios(numerators, denominators), n_rows
        return dict(zip(self._kinds, map(Estimate, self._kinds.values(), *figures), strict=True))

    def influences(self, rows: ScoredRows, summary: Summary) -> dict[str, Floats]:
        """Return by metric how much it changes with the weight of each row."""
        result = {}
        for name, ratio, sums in zip(self._kinds, self._ratios(rows), summary.sums, strict=True):
            residuals = ratio.numerators - ratios(sums[0], sums[1]) * ratio.denominators
            result[name] = ratios(residuals, sums[1])
        return result


class ClassMetrics(Metrics):
    """The metrics of a classifier. Of more than two classes, rankings are averaged over them."""

    def __init__(self, model: Model, place: int) -> None:
        super().__init__(model, place)
        self._is_binary = model.link is Link.LOGIT
        self._kinds = {"log_loss": MetricRange.POSITIVE, "accuracy": MetricRange.SHARE}
        self._ranked = list(model.class_indices)
        if self._is_binary:
            self._ranked = [checked_event(model.event, model.classes, "A model's performance")]
        if model.event is not None:
            self._kinds = {
                "log_loss": MetricRange.POSITIVE,
                "observed_over_expected": MetricRange.POSITIVE,
                "precision": MetricRange.SHARE,
                "recall": MetricRange.SHARE,
                "accuracy": MetricRange.SHARE,
            }

    def _ratios(self, rows: ScoredRows) -> list[Ratio]:
        model = self._model
        scores = rows.results[self._place]
        chances = probabilities(scores)
        own = np.take_along_axis(chances, rows.y[:, None], axis=1)[:, 0]
        loss = Ratio(-np.log(np.maximum(own, np.finfo(float).eps)))
        predicted = scores > model.threshold if self._is_binary else scores.argmax(axis=1)
        accuracy = Ratio(predicted == rows.y)
        if model.event is None:
            return [loss, accuracy]
        is_event = rows.y == model.event
        is_flagged = predicted == model.event
        is_caught = is_event & is_flagged
        calibration = Ratio(is_event, chances[:, model.event])
        return [
            loss,
            calibration,
            Ratio(is_caught, is_flagged),
            Ratio(is_caught, is_event),
            accuracy,
        ]

    def _histograms(self, rows: ScoredRows, limit: float) -> list[Histogram]:
        chances = probabilities(rows.results[self._place])
        histograms = []
        for k in self._ranked:
            figures = np.array([rows.y != k, rows.y == k]) * rows.weights
            histograms.append(Histogram.of(chances[:, k], figures, True, limit))
        return histograms

    def _present(self, summary: Summary) -> list[tuple[int, Histogram]]:
        """Return the ranked classes that have rows and their histograms; if none has, the first."""
        pairs = list(zip(self._ranked, summary.histograms, strict=True))
        return [(k, own) for k, own in pairs if own.sums[1].any()] or pairs[:1]

    def estimates(self, summary: Summary) -> dict[str, Estimate]:
        histograms = [own for _, own in self._present(summary)]
        values = np.mean([Ranking.of(own).values for own in histograms], axis=0)
        by_ratio = super().estimates(summary)
        rarest = min(own.sums.sum(axis=1).min() for own in histograms) / summary.weight
        n_rows = rarest * by_ratio["accuracy"].n_rows
        pairs = zip(RANKING_NAMES, values, strict=True)
        return {
            name: Estimate(MetricRange.SHARE, value, n_rows) for name, value in pairs
        } | by_ratio

    def influences(self, rows: ScoredRows, summary: Summary) -> dict[str, Floats]:
        chances = probabilities(rows.results[self._place])
        present = self._present(summary)
        total = np.zeros((len(RANKING_NAMES), len(chances)))
        for k, histogram in present:
            by_cell = Ranking.of(histogram).influences.reshape(len(total), -1)
            cells = (rows.y == k) * len(histogram.lows) + histogram.places(chances[:, k])
            total += by_cell.take(cells, axis=1) / len(present)
        return dict(zip(RANKING_NAMES, total, strict=True)) | super().influences(rows, summary)


class ValueMetrics(Metrics):
    """The metrics of a regressor, of which the first is its own loss."""

    def __init__(self, model: Model, place: int, estimator: Any) -> None:
        super().__init__(model, place)
        # The relative and robust losses of a formula have no metric in scikit-learn.
        self.loss = LOSSES.get(estimator.loss, LOSSES["squared_error"])
        self.parameter = self.loss.parameter_of(estimator)
        names = self.loss.metric, "mean_squared_error", "mean_absolute_error"
        self._kinds = dict.fromkeys(names, MetricRange.POSITIVE)
        if self.loss.family == "pinball":
            self._kinds["share_at_or_below"] = MetricRange.SHARE
        else:
            is_positive = model.link is Link.LOG
            self._kinds["observed_over_expected"] = (
                MetricRange.POSITIVE if is_positive else MetricRange.ANY
            )

    def losses(self, y: Floats, predicted: Floats) -> Floats:
        """Return the model's own loss of each row."""
        return self.loss.row_losses(y, predicted, self.parameter)

    def _ratios(self, rows: ScoredRows) -> list[Ratio]:
        y = rows.y
        predicted = rows.results[self._place]
        by_name = {
            "mean_squared_error": Ratio(np.square(y - predicted)),
            "mean_absolute_error": Ratio(np.abs(y - predicted)),
            "observed_over_expected": Ratio(y, predicted),
            "share_at_or_below": Ratio(y <= predicted),
            self.loss.metric: Ratio(self.losses(y, predicted)),
        }
        return [by_name[name] for name in self._kinds]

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
    pairs = enumerate(zip(scan.models, scan.estimators, strict=True))
    metrics = [ValueMetrics(model, place, estimator) for place, (model, estimator) in pairs]
    if metrics[0].loss is metrics[-1].loss is LOSSES["tweedie"]:
        metrics[0].parameter = metrics[-1].parameter
    return metrics
