"""How well a classifier does on the report's rows."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.special import entr

from .._glm.losses.links import probabilities
from .._model.model import Link
from .._utils.statistics import ratios
from .._utils.typing import Floats
from ..monitor._cutoffs import DEFAULT_RATES, cutoff_table, rankings
from ..monitor._histogram import Histogram
from ..monitor._metrics import predicted_classes
from ..monitor._scan import Scan
from ._html_bands import bands
from ._html_figures import line_chart
from ._html_markup import NumberCell, group, number, paragraph, percent, table
from ._html_rows import ReportRows

# More classes than this would not fit across a page.
_MAX_CONFUSED = 10
# Under this rate of events, accuracy and the ROC curve say little about the rows that are flagged.
_RARE = 0.1


def _shares_from_top(weights: Floats) -> Floats:
    """Return the share of the weight in no bin, in the highest, in the two highest and so on."""
    totals = np.append(0, weights[::-1].cumsum())
    return ratios(totals, totals[-1])


class _Curves:
    """The shares of the events, of the ``others`` and of all rows that each cut-off flags.

    Without both kinds of row, figures are NaN.
    """

    def __init__(self, histogram: Histogram) -> None:
        weights, events = histogram.sums[:2]
        self.others = _shares_from_top((weights - events).clip(0))
        self.events = _shares_from_top(events)
        self.flagged = _shares_from_top(weights)
        self.auc = float(np.trapezoid(self.events, self.others))
        self.is_defined = not np.isnan(self.auc)
        self.ks = float(np.abs(self.events - self.others).max())


class ClassReport:
    """The measures, figures and tables of a classifier, given its ``metrics`` on a scan."""

    def __init__(self, scan: Scan, metrics: Mapping[str, float]) -> None:
        (model,) = scan.models
        self._model = model
        self._metrics = metrics
        self._rows = ReportRows.of(scan)
        self._y = scan.rows.y
        self._proba = probabilities(self._rows.results)
        # The weight of the rows, by their true class and their predicted one.
        self._counts = np.zeros((len(model.classes), len(model.classes)))
        predicted = predicted_classes(model, self._rows.results)
        np.add.at(self._counts, (self._y, predicted), self._rows.weights)
        self._shares = self._counts.sum(axis=1) / self._counts.sum()
        self._is_binary = model.link is Link.LOGIT
        self._event = model.event or 0
        self._histograms = rankings(scan, [self._event] if self._is_binary else model.class_indices)
        self._curves = {k: _Curves(histogram) for k, histogram in self._histograms.items()}
        self._event_rate = self._shares[self._event]
        self._is_rare = self._is_binary and self._event_rate < _RARE

    def measures(self) -> Iterator[tuple[str, NumberCell]]:
        """Yield the names and values of the summary."""
        metrics = self._metrics
        if self._is_binary:
            yield "Event rate", percent(self._event_rate)
            yield "Mean probability", percent(self._rows.mean(self._proba[:, self._event]))
            if self._is_rare:
                yield "Average precision", number(metrics["average_precision"])
            yield "AUC", number(metrics["roc_auc"])
            yield "Gini", number(2 * metrics["roc_auc"] - 1)
            yield "KS", number(self._curves[self._event].ks)
        yield "Log loss", number(metrics["log_loss"])
        yield "Log loss of a constant", number(entr(self._shares).sum())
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
        """Return the ROC curves, if any is defined, and the calibration."""
        roc = {}
        calibration = {}
        for k, curves in self._curves.items():
            name = repr(self._model.classes[k])
            if curves.is_defined:
                roc[name] = curves.others, curves.events
            _, predicted, observed = bands(self._proba[:, k], self._y == k, self._rows.weights)
            calibration[name] = predicted, observed
        labels = "false positive rate", "true positive rate"
        figures = [line_chart("ROC curve", labels, roc, has_diagonal=True)] if roc else []
        labels = "predicted probability", "observed rate"
        chart = line_chart("Calibration", labels, calibration, has_diagonal=True, has_markers=True)
        return [*figures, chart]

    def _of_two(self) -> Iterator[str]:
        figures = self._figures()
        curves = self._curves[self._event]
        if curves.is_defined:
            lines = {
                "events": (curves.flagged, curves.events),
                "others": (curves.flagged, curves.others),
            }
            labels = "share of rows, riskiest first", "share of each kind"
            figures.insert(1, line_chart(f"KS = {curves.ks:.3f}", labels, lines))
        if curves.is_defined and self._is_rare:
            # The first recall is zero, which has no precision.
            recalls, first = np.unique(curves.events, return_index=True)
            line = {"": (recalls[1:], self._event_rate * recalls[1:] / curves.flagged[first[1:]])}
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
        # Tied scores can give several rates the same cut-off.
        distinct_rows = dict.fromkeys(zip(*cells.values(), strict=True))
        yield table(distinct_rows, header=list(cells))

    def _confusion(self) -> str:
        names = [str(label) for label in self._model.classes]
        lines = ((name, *map(number, row)) for name, row in zip(names, self._counts, strict=True))
        return table(lines, ("True class", *names), "By predicted class")

    def _at_threshold(self) -> Iterator[str]:
        shares = [
            ("Alert rate", percent(self._counts[:, self._event].sum() / self._counts.sum())),
            ("Precision", percent(self._metrics["precision"])),
            ("Recall", percent(self._metrics["recall"])),
        ]
        yield group("flowing", [self._confusion(), table(shares, caption="Of the event")])

    def _of_many(self) -> Iterator[str]:
        recalls = ratios(self._counts.diagonal(), self._counts.sum(axis=1))
        precisions = ratios(self._counts.diagonal(), self._counts.sum(axis=0))
        yield paragraph(
            "Each class is measured against all the others, by its probability. Each point of the "
            "calibration is about a tenth of the rows."
        )
        yield group("figures", self._figures())
        rows = (
            (
                str(self._model.classes[k]),
                percent(self._shares[k]),
                percent(self._rows.mean(self._proba[:, k])),
                number(curves.auc, ".3f"),
                number(curves.ks, ".3f"),
                percent(recalls[k]),
                percent(precisions[k]),
            )
            for k, curves in self._curves.items()
        )
        yield table(
            rows, ("Class", "Share", "Mean probability", "AUC", "KS", "Recall", "Precision")
        )
        if len(self._model.classes) <= _MAX_CONFUSED:
            yield self._confusion()
