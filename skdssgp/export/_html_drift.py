"""How far the report's rows have moved from training."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..monitor._scan import Columns
from ._html_markup import number, paragraph, percent, table
from ._html_metrics import segment_text

# The field's usual reading of the index.
_VERDICTS = {0.25: "large", 0.1: "moderate", 0.0: "small"}


def _verdict(index: float) -> str:
    return next((word for least, word in _VERDICTS.items() if index >= least), "not known")


def drift_table(drift: Columns) -> Iterator[str]:
    """Yield the score and then the columns, from the one that has moved most."""
    yield paragraph(
        "The population stability index (PSI) compares this report's rows with the training rows, "
        "over about ten bins of the score and of each column that the model reads, and one for "
        "missing cells. A shift of 0.1 or more counts as moderate, and one of 0.25 as large. On n "
        "rows, chance alone gives about 10 / n. The last column says how far each has moved the "
        "mean score."
    )
    rows = (
        (
            drift["column"][k],
            number(drift["psi"][k], ".3f"),
            _verdict(drift["psi"][k]),
            percent(drift["missing_before"][k]),
            percent(drift["missing"][k]),
            percent(drift["beyond"][k]),
            number(drift["score_shift"][k], "+.3g"),
        )
        for k in (-1, *np.argsort(-drift["psi"][:-1], kind="stable"))
    )
    header = "Column", "PSI", "Shift", "Missing in training", "Missing now", "Clipped or unseen"
    yield table(rows, (*header, "Moves the score by"))


def _segment_line(key: Any, drift: Columns) -> tuple[str, ...]:
    # The score comes last, and stands in for the columns of a model that reads none.
    furthest = np.argmax(drift["psi"][:-1]) if len(drift["psi"]) > 1 else -1
    return (
        segment_text(key),
        percent(drift["flagged"][-1]),
        number(drift["psi"][-1], ".3f"),
        number(drift["score_shift"][-1], "+.3g"),
        drift["column"][furthest],
        number(drift["psi"][furthest], ".3f"),
    )


def drift_by_segment(name: str, tables: Mapping[Any, Columns]) -> Iterator[str]:
    """Yield a line on each segment's drift."""
    header = "Flagged", "PSI of the score", "Change in the mean score", "Column that moved most"
    yield table(map(_segment_line, tables, tables.values()), (name, *header, "Its PSI"))
