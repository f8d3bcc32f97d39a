"""How well a classifier does on the report's rows."""

from collections.abc import Iterator, Mapping

import numpy as np
from sklearn.metrics import confusion_matrix

from .._glm.losses.links import probabilities
from .._model.model import Link
from .._utils.statistics import ratios
from ..monitor._cutoffs import DEFAULT_RATES, cutoff_table, rankings
from ..monitor._histogram import Histogram
from ..monitor._metrics import Ranking
from ..monitor._scan import Scan
from ._html_bands import bands
from ._html_figures import line_chart
from ._html_markup import NumberCell, group, number, paragraph, percent, table
from ._html_rows import ReportRows

# More classes than this would not fit across a page.
_MAX_CONFUSED = 10
# Under this rate of events, accuracy and the ROC curve say little about the rows that are flagged.
_RARE = 0.1


class _Curves:
    """The shares of the events, of the ``others`` and of all rows that each cut-off flags.

    Without both kinds of row, figures are NaN.
    """

    def __init__(self, histogram: Histogram) -> None:
        weights, events = histogram.sums[:2]
        others = (weights - events).clip(0)
        self.auc = float(Ranking.of(histogram._replace(sums=np.array([others, events]))).values[0])
        by_kind = (np.append(0, own[::-1].cumsum()) for own in (others, events, weights))
        self.others, self.events, self.flagged = (ratios(own, own[-1]) for own in by_kind)
        self.ks = float(np.abs(self.events - self.others).max())


class ClassReport:
    """The measures, figures and tables of a classifier, given its ``metrics`` on a scan."""

    def __init__(self, scan: Scan, metrics: Mapping[str, float]) -> None:
        (model,), (scores,) = scan.models, scan.rows.results
        self._model = model
        self._metrics = metrics
        self._rows = ReportRows.of(scan)
        self._y = scan.rows.y
        self._chances = probabilities(scores)
        self._is_binary = model.link is Link.LOGIT
        self._predicted = 1 * (scores > model.threshold) if self._is_binary else scores.argmax(1)
        self._event = model.event or 0
        self._histograms = rankings(scan, [self._event] if self._is_binary else model.class_indices)
        self._curves = {k: _Curves(own) for k, own in self._histograms.items()}
        self._event_rate = self._rows.mean(self._y == self._event)
        self._is_rare = self._is_binary and self._event_rate < _RARE

    def measures(self) -> Iterator[tuple[str, NumberCell]]:
        """Yield the names and values of the summary."""
        rows = self._rows
        metrics = self._metrics
        if self._is_binary:
            yield "Event rate", percent(self._event_rate)
            yield "Mean probability", percent(rows.mean(self._chances[:, self._event]))
            if self._is_rare:
                yield "Average precision", number(metrics["average_precision"])
            yield "AUC", number(metrics["roc_auc"])
            yield "Gini", number(2 * metrics["roc_auc"] - 1)
            yield "KS", number(self._curves[self._event].ks)
        shares = np.bincount(self._y, rows.weights) / rows.weights.sum()
        yield "Log loss", number(metrics["log_loss"])
        yield "Log loss of a constant", number(0.0 - rows.mean(np.log(shares[self._y])))
        if not self._is_rare:
            yield "Accuracy", number(metrics["accuracy"])

    def sections(self) -> dict[str, Iterator[str]]:
        """Return the elements under each heading."""
        if not self._is_binary:
            return {"Ranking and calibration": self._of_many()}
        return {
            "Ranking and calibration": self._of_two(),
            "Cut-offs": self._cut_offs(),
            "At the model's own threshold": self._at_threshold(),
        }

    def _figures(self) -> list[str]:
        names = {k: repr(self._model.classes[k]) for k in self._curves}
        curves = {names[k]: (c.others, c.events) for k, c in self._curves.items() if c.auc >= 0}
        means = {
            names[k]: bands(self._chances[:, k], 1.0 * (self._y == k), self._rows.weights)[1:]
            for k in self._curves
        }
        labels = "false positive rate", "true positive rate"
        roc = [line_chart("ROC curve", labels, curves, has_diagonal=True)] if curves else []
        labels = "predicted probability", "observed rate"
        return [*roc, line_chart("Calibration", labels, means, has_diagonal=True, has_markers=True)]

    def _of_two(self) -> Iterator[str]:
        figures = self._figures()
        curves = self._curves[self._event]
        if curves.auc >= 0:
            lines = {
                "events": (curves.flagged, curves.events),
                "others": (curves.flagged, curves.others),
            }
            labels = "share of rows, riskiest first", "share of each kind"
            figures.insert(1, line_chart(f"KS = {curves.ks:.3f}", labels, lines))
        if curves.auc >= 0 and self._is_rare:
            recalls, first = np.unique(curves.events[1:], return_index=True)
            precisions = self._event_rate * recalls / curves.flagged[1:][first]
            line = {"": (recalls[recalls > 0], precisions[recalls > 0])}
            figures.insert(0, line_chart("Precision against recall", ("recall", "precision"), line))
        yield paragraph(
            f"The event is {self._model.classes[self._event]!r}. KS is the widest gap between the "
            "shares of events and of others that a cut-off flags. Each point of the calibration is "
            "about a tenth of the rows."
        )
        yield group("figures", figures)

    def _cut_offs(self) -> Iterator[str]:
        """Yield what follows if the riskiest rows are flagged, at each of the usual rates."""
        model = self._model
        histogram = self._histograms[self._event]
        cuts = cutoff_table(model, histogram, np.array(DEFAULT_RATES))
        rates = cuts["rate"]
        precisions = cuts["precision"]
        if_approved = ratios((self._event_rate - rates * precisions).clip(0), 1 - rates)
        cells = {
            "Cut-off": map(NumberCell, cuts["points" if model.card else "threshold"].tolist()),
            "Alert rate": map(percent, rates),
            "Precision": map(percent, precisions),
            "Predicted precision": map(percent, cuts["expected_precision"]),
            "Recall": map(percent, cuts["recall"]),
            "False positive rate": map(percent, cuts["false_positive_rate"]),
            "Lift": (number(lift, ".3g") for lift in cuts["lift"]),
            "Approval rate": map(percent, 1 - rates),
            "Event rate if approved": map(percent, if_approved),
        }
        rule = "its probability of the event is at least"
        if card := model.card:
            # The points of a bedside score rise with the risk, and those of a credit card fall.
            rule = f"its points are at {'least' if (card.slope > 0) == self._event else 'most'}"
        yield paragraph(f"A row is flagged if {rule} the cut-off, and else approved.")
        yield table(dict.fromkeys(zip(*cells.values(), strict=True)), [*cells])

    def _confusion(self) -> str:
        names = [*map(str, self._model.classes)]
        weights = self._rows.weights
        labels = np.arange(len(names))
        counts = confusion_matrix(self._y, self._predicted, labels=labels, sample_weight=weights)
        lines = ((name, *map(number, own)) for name, own in zip(names, counts, strict=True))
        return table(lines, ("True class", *names), "By predicted class")

    def _at_threshold(self) -> Iterator[str]:
        shares = [
            ("Alert rate", percent(self._rows.mean(self._predicted == self._event))),
            ("Precision", percent(self._metrics["precision"])),
            ("Recall", percent(self._metrics["recall"])),
        ]
        yield group("flowing", [self._confusion(), table(shares, caption="Of the event")])

    def _of_many(self) -> Iterator[str]:
        y = self._y
        predicted = self._predicted
        mean = self._rows.mean
        yield paragraph(
            "Each class is measured against all the others, by its probability. Each point of the "
            "calibration is about a tenth of the rows."
        )
        yield group("figures", self._figures())
        rows = (
            (
                str(self._model.classes[k]),
                percent(mean(y == k)),
                percent(mean(self._chances[:, k])),
                number(curves.auc, ".3f"),
                number(curves.ks, ".3f"),
                percent(mean(predicted == k, y == k)),
                percent(mean(y == k, predicted == k)),
            )
            for k, curves in self._curves.items()
        )
        yield table(
            rows, ("Class", "Share", "Mean probability", "AUC", "KS", "Recall", "Precision")
        )
        if len(self._model.classes) <= _MAX_CONFUSED:
            yield self._confusion()
