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
# So many metrics fit across a page: as the columns of a table, and as pictures.
_N_BY_SEGMENT = 4
_N_DRAWN = 3
_BY_SEGMENT_FIRST = "average_precision", "roc_auc", "observed_over_expected"


def segment_text(key: Any) -> str:
    """Return the name of a segment. A date has no time unless it needs one."""
    if isinstance(key, np.datetime64):
        return str(np.datetime_as_string(key, "auto"))
    return "missing" if key is None else spelling(key)


def _figures(metrics: Columns, place: int) -> list[float]:
    return [metrics[name][place] for name in ("value", "low", "high")]


def interval_table(metrics: Columns) -> Iterator[str]:
    """Yield the metrics of all the rows."""
    yield paragraph(
        "Each interval has the metric of the population that these rows come from, in 95% of "
        "samples. It takes the model as given."
    )
    rows = (
        (TITLES[name], *map(number, _figures(metrics, place)))
        for place, name in enumerate(metrics["metric"])
    )
    yield table(rows, ("Metric", "Value", "Low", "High"))


def _with_interval(value: float, low: float, high: float) -> NumberCell:
    text = number(value, ".3g")
    if np.isnan(low):
        return text
    return NumberCell(f"{text} ({number(low, '.3g')} to {number(high, '.3g')})")


def metrics_by_segment(name: str, tables: Mapping[Any, Columns]) -> Iterator[str]:
    """Yield the main metrics of each segment, as pictures and as a table."""
    names = next(iter(tables.values()))["metric"].tolist()
    shown = list(
        dict.fromkeys(metric for metric in (*_BY_SEGMENT_FIRST, *names) if metric in names)
    )
    labels = [segment_text(key) for key in tables]
    charts: list[str] = []
    header = [name]
    cells = [labels]
    for metric in shown[:_N_BY_SEGMENT]:
        figures = [_figures(metrics, names.index(metric)) for metrics in tables.values()]
        header.append(TITLES[metric])
        cells.append([_with_interval(value, low, high) for value, low, high in figures])
        if len(charts) < _N_DRAWN:
            charts.append(interval_chart(TITLES[metric], name, labels, figures))
    yield group("figures", charts)
    yield table(zip(*cells, strict=True), header)
