"""The fitted attributes that tell how a fit went."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data import Table
from .._dss.run import Run
from .._prediction.predictor import Floats, Predictor
from .._preprocessing.preprocessor import spread_rows
from .recorder import Columns

RUN_TYPES = {
    "seed": int,
    "class_index": int,
    "layer": int,
    "kept": bool,
    "training_error": float,
    "detection_rate": float,
    "false_positive_rate": float,
    "degenerate": bool,
    "n_instructions": int,
    "row_evaluations": int,
    "fit_time": float,
}
HISTORY_TYPES = {"run": int, "step": int, "row_evaluations": int, "time": float, "loss": float}
HARDNESS_TYPES = {"block": int, "block_error": float, "row": int, "row_difficulty": float}


class Entry(NamedTuple):
    """A run, and its place in the fit."""

    class_index: int
    layer: int
    kept: bool
    run: Run


def run_table(entries: Sequence[Entry]) -> Columns:
    rows = [e._asdict() | vars(e.run) | vars(e.run.verdict) for e in entries]
    return {name: np.array([row[name] for row in rows], kind) for name, kind in RUN_TYPES.items()}


def history_table(entries: Sequence[Entry]) -> Columns:
    parts = [
        e.run.history | {"run": np.full(len(e.run.history["step"]), i)}
        for i, e in enumerate(entries)
    ]
    return {
        name: np.nan_to_num(np.concatenate([[], *(part[name] for part in parts)])).astype(kind)
        for name, kind in HISTORY_TYPES.items()
    }


def hardness_table(entries: Sequence[Entry]) -> Columns:
    """That of the last run that was kept."""
    last: Any = next((e.run.hardness for e in reversed(entries) if e.kept), {})
    return {name: np.array(last.get(name, []), kind) for name, kind in HARDNESS_TYPES.items()}


def importances(
    predictor: Predictor,
    table: Table,
    probabilities_of: Callable[[Table], Floats],
    max_rows: int = 2048,
) -> Floats:
    """How far shuffling each column moves the probabilities, as shares of the total.

    ``probabilities_of`` gives those of several models, by model, row and class.
    """
    used = np.array(predictor.used_columns, np.int64)
    # The cost grows with the columns times the size of the model, so large models get fewer rows.
    size = np.clip(2**26 // (len(used) * predictor.cost + 1), 64, max_rows)
    cells = table.cells(spread_rows(table.n_rows, int(size)), used)
    places = np.zeros(len(table.columns), np.int64)
    places[used] = np.arange(len(used))
    sample = Table(cells, table.columns, table.named, places=places)
    baseline = probabilities_of(sample)
    moved = np.zeros((len(baseline), len(places)))
    order = np.random.default_rng(0).permutation(len(cells))
    for column, values in zip(used, cells.T, strict=True):
        own = values.copy()
        values[:] = own[order]
        moved[:, column] = np.abs(probabilities_of(sample) - baseline).sum(axis=(1, 2))
        values[:] = own
    return moved / np.maximum(moved.sum(axis=1, keepdims=True), 1e-300)
