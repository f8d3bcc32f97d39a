"""The tables ``runs_``, ``history_`` and ``hardness_``, and the types of their columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._model.state import FitRecords
from ..._utils.typing import Records
from .metrics import TrainingMetrics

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


@dataclass(frozen=True, eq=False)
class RunResult:
    """What one run reports: its row of ``runs_``, and its part of the other records."""

    seed: int
    metrics: TrainingMetrics
    n_instructions: int
    fit_time: float
    row_evaluations: int
    history: Records
    hardness: Records


class RunRecord(NamedTuple):
    """A run's result, its class and layer, and whether the model kept its program."""

    class_index: int
    layer: int
    kept: bool
    run: RunResult


def _runs(records: Sequence[RunRecord]) -> Records:
    """Return ``runs_``. Each column is the field of that name in a record, run or its metrics."""
    rows = [record._asdict() | vars(record.run) | vars(record.run.metrics) for record in records]
    return {name: np.array([row[name] for row in rows], kind) for name, kind in RUN_TYPES.items()}


def _history(records: Sequence[RunRecord]) -> Records:
    """Return ``history_``: the runs' histories, one after another."""
    parts = [
        record.run.history | {"run": np.full(len(record.run.history["step"]), i)}
        for i, record in enumerate(records)
    ]
    return {
        name: np.nan_to_num(np.concatenate([[], *(part[name] for part in parts)])).astype(kind)
        for name, kind in HISTORY_TYPES.items()
    }


def _hardness(records: Sequence[RunRecord]) -> Records:
    """Return the block errors and hardest rows of the last run that was kept."""
    last: Any = next((record.run.hardness for record in reversed(records) if record.kept), {})
    return {name: np.array(last.get(name, []), kind) for name, kind in HARDNESS_TYPES.items()}


def collect_records(records: Sequence[RunRecord]) -> FitRecords:
    """Return the records of a fit, from those of its runs."""
    return FitRecords(_runs(records), _history(records), _hardness(records))
