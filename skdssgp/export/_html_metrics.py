"""The report's metrics with their intervals, over all its rows and by segment."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._glm.losses.catalogue import LOSSES
from .._model.categories import spelling
from ..monitor._scan import Columns
from ._html_figures import interval_chart
from ._html_markup import NumberCell, group, number, paragraph, table

TITLES = {
    "roc_auc": "AUC",
    "average_precision": "Average precision",
    "log_loss": "Log loss",
    "observed_over_expected": "Observed / expected",
    "precision": "Precision",
    "recall": "Recall",
    "accuracy": "Accuracy",
    **{loss.metric: loss.title for loss in LOSSES.values()},
    "share_at_or_below": "Share of values at or below the prediction",
    "r2": "R\N{SUPERSCRIPT TWO}",
}
# The metrics that fit across a page, of which so many are also drawn.
_N_BY_SEGMENT, _N_DRAWN = 4, 3
_BY_SEGMENT_FIRST = "average_precision", "roc_auc", "observed_over_expected"


def segment_text(key: Any) -> str:
    """Return the name of a segment. A date has no time unless it needs one."""
    if isinstance(key, np.datetime64):
        return str(np.datetime_as_string(key, "auto"))
    return "missing" if key is None else spelling(key)


def values_of(metrics: Columns) -> dict[str, float]:
    """Return the value of each metric by its name."""
    return dict(zip(metrics["metric"], metrics["value"], strict=True))


def _figures(metrics: Columns, place: int) -> list[float]:
    return [metrics[name][place] for name in ("value", "low", "high")]


def interval_table(metrics: Columns) -> Iterator[str]:
    """Yield the metrics of all the rows."""
    yield paragraph(
        "Each interval has the metric of the population that these rows come from, in 95% of "
        "samples. It takes the model as given."
    )
    names = enumerate(metrics["metric"])
    rows = ((TITLES[name], *map(number, _figures(metrics, place))) for place, name in names)
    yield table(rows, ("Metric", "Value", "Low", "High"))


def _with_interval(value: float, low: float, high: float) -> NumberCell:
    text = number(value, ".3g")
    return (
        text
        if np.isnan(low)
        else NumberCell(f"{text} ({number(low, '.3g')} to {number(high, '.3g')})")
    )


def metrics_by_segment(name: str, tables: Mapping[Any, Columns]) -> Iterator[str]:
    """Yield the main metrics of each segment, as pictures and as a table."""
    names = next(iter(tables.values()))["metric"].tolist()
    shown = [*dict.fromkeys(own for own in (*_BY_SEGMENT_FIRST, *names) if own in names)]
    labels = [*map(segment_text, tables)]
    figures = {
        TITLES[own]: [_figures(metrics, names.index(own)) for metrics in tables.values()]
        for own in shown[:_N_BY_SEGMENT]
    }
    drawn = [*figures.items()][:_N_DRAWN]
    yield group("figures", (interval_chart(title, name, labels, own) for title, own in drawn))
    cells = ([_with_interval(*one) for one in own] for own in figures.values())
    yield table(zip(labels, *cells, strict=True), (name, *figures))
