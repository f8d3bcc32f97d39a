"""How well a classifier does on the report's rows."""

from collections.abc import Iterator
from decimal import ROUND_CEILING, Context

import numpy as np
from sklearn.metrics import auc, confusion_matrix, log_loss, roc_curve

from .._estimators.wrappers.unwrapping import LabelledTable
from .._glm.losses.links import probabilities
from .._model.model import Link, Model
from .._training.prediction.predictor import Predictor
from .._utils.typing import Floats, Mask
from ._html_bands import N_BANDS, bands
from ._html_figures import line_chart
from ._html_markup import Number, group, number, paragraph, percent, table

# More classes than this would not fit across a page.
_MAX_CONFUSED = 10
_ROUNDING_UP = Context(prec=3, rounding=ROUND_CEILING)


class _Ranking:
    """How well some scores put the events first. Without both kinds of row, figures are NaN."""

    def __init__(self, is_event: Mask, scores: Floats, weights: Floats) -> None:
        self.others = self.events = np.full(2, np.nan)
        if is_event.any() and not is_event.all():
            self.others, self.events, _ = roc_curve(is_event, scores, sample_weight=weights)
        self.auc = float(auc(self.others, self.events))
        self.ks = float(np.abs(self.events - self.others).max())


class ClassReport:
    """The measures, figures and tables of a classifier."""

    def __init__(self, model: Model, rows: LabelledTable) -> None:
        self._model, self._y, self._weights = model, rows.y.astype(np.intp), rows.weights
        self._scores = scores = Predictor(model).scores(rows.table)
        self._chances, self._is_binary = probabilities(scores), model.link is Link.LOGIT
        self._predicted = 1 * (scores > model.threshold) if self._is_binary else scores.argmax(1)
        by_class = [scores] if self._is_binary else self._chances.T
        self._rankings = {
            k: _Ranking(self._y == k, own, rows.weights)
            for k, own in zip(model.class_indices, by_class, strict=True)
        }

    def _mean(self, values: Floats | Mask, among: Mask | None = None) -> float:
        weights = self._weights if among is None else self._weights * among
        return float(np.average(values, weights=weights)) if weights.any() else np.nan

    def measures(self) -> Iterator[tuple[str, Number]]:
        """Yield the names and values of the summary."""
        y, weights, labels = self._y, self._weights, np.arange(len(self._model.classes))
        shares = np.bincount(y, weights) / weights.sum()
        yield "Log loss", number(log_loss(y, self._chances, sample_weight=weights, labels=labels))
        yield "Log loss of a constant", number(0.0 - self._mean(np.log(shares[y])))
        yield "Accuracy", number(self._mean(self._predicted == y))
        if self._is_binary:
            ranking = self._rankings[1]
            yield "AUC", number(ranking.auc)
            yield "Gini", number(2 * ranking.auc - 1)
            yield "KS", number(ranking.ks)
            yield "Event rate", percent(self._mean(y == 1))
            yield "Mean probability", percent(self._mean(self._chances[:, 1]))

    def sections(self) -> dict[str, Iterator[str]]:
        """Return the elements under each heading."""
        if self._is_binary:
            return {"Ranking and calibration": self._of_two(), "Cut-offs": self._cut_offs()}
        return {"Ranking and calibration": self._of_many()}

    def _figures(self) -> list[str]:
        names = {k: repr(self._model.classes[k]) for k in self._rankings}
        curves = {names[k]: (r.others, r.events) for k, r in self._rankings.items() if r.auc >= 0}
        means = {
            names[k]: bands(self._chances[:, k], 1.0 * (self._y == k), self._weights)[1:]
            for k in self._rankings
        }
        labels = "false positive rate", "true positive rate"
        roc = [line_chart("ROC curve", labels, curves, has_diagonal=True)] if curves else []
        labels = "predicted probability", "observed rate"
        return [*roc, line_chart("Calibration", labels, means, has_diagonal=True, has_markers=True)]

    def _of_two(self) -> Iterator[str]:
        figures, ranking, rate = self._figures(), self._rankings[1], self._mean(self._y == 1)
        if ranking.auc >= 0:
            declined = rate * ranking.events + (1 - rate) * ranking.others
            lines = {"events": (declined, ranking.events), "others": (declined, ranking.others)}
            labels = "share of rows, riskiest first", "share of each kind"
            figures.insert(1, line_chart(f"KS = {ranking.ks:.3f}", labels, lines))
        yield paragraph(
            f"The event is {self._model.classes[1]!r}. KS is the widest gap between the shares of "
            "events and of others that a cut-off declines. Each point of the calibration is about "
            "a tenth of the rows."
        )
        yield group("figures", figures)

    def _cut_offs(self) -> Iterator[str]:
        """Yield what follows if the rows of least risk are approved, in steps of about a tenth."""
        card, is_event, chances = self._model.card, self._y == 1, self._chances[:, 1]
        # The points of a bedside score rise with the risk, and those of a credit card fall.
        sign = 1 if card and card.slope > 0 else -1
        risks = sign * card.totals_of(self._scores) if card else chances
        levels = np.arange(1, N_BANDS + 1) / N_BANDS
        cuts = np.quantile(risks, levels, weights=self._weights, method="inverted_cdf").tolist()
        # The rates are those of the cut-off as it is printed.
        cuts = cuts if card else [float(_ROUNDING_UP.create_decimal(repr(cut))) for cut in cuts]
        rows = []
        for cut in dict.fromkeys(cuts):
            is_approved = risks <= cut
            rates = (
                self._mean(is_approved),
                self._mean(is_event, is_approved),
                self._mean(chances, is_approved),
                self._mean(is_event, ~is_approved),
                self._mean(~is_approved, is_event),
            )
            cells = (
                [Number(int(sign * cut)), percent(chances[is_approved].max())]
                if card
                else [number(cut)]
            )
            rows.append((*cells, *map(percent, rates)))
        points = f"its points are at {'most' if sign > 0 else 'least'}"
        rule = points if card else "its probability of the event is at most"
        yield paragraph(f"A row is approved if {rule} the cut-off.")
        header = ["Cut-off", "Probability there"] if card else ["Cut-off"]
        header += "Approval rate", "Event rate if approved", "Predicted if approved"
        yield table(rows, (*header, "Event rate if declined", "Events declined"))

    def _of_many(self) -> Iterator[str]:
        y, predicted, names = self._y, self._predicted, [*map(str, self._model.classes)]
        yield paragraph(
            "Each class is measured against all the others, by its probability. Each point of the "
            "calibration is about a tenth of the rows."
        )
        yield group("figures", self._figures())
        rows = (
            (
                names[k],
                percent(self._mean(y == k)),
                percent(self._mean(self._chances[:, k])),
                number(ranking.auc, ".3f"),
                number(ranking.ks, ".3f"),
                percent(self._mean(predicted == k, y == k)),
                percent(self._mean(y == k, predicted == k)),
            )
            for k, ranking in self._rankings.items()
        )
        yield table(
            rows, ("Class", "Share", "Mean probability", "AUC", "KS", "Recall", "Precision")
        )
        if len(names) <= _MAX_CONFUSED:
            counts = confusion_matrix(
                y, predicted, labels=np.arange(len(names)), sample_weight=self._weights
            )
            lines = ((name, *map(number, own)) for name, own in zip(names, counts, strict=True))
            yield table(lines, ("True class", *names), "By predicted class")
