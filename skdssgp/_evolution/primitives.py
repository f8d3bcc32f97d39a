"""The primitives that random instructions are made of: opcodes, inputs and thresholds."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np

from .._kernels.layout import PackedPrimitives
from .._model.features import CategoryFeature, Kind, MissingFeature, NumericFeature
from .._model.operators import N_REGISTERS, WITH_THRESHOLD, Instruction, Op
from .._model.temporal import round_time
from .._preprocessing.problem import Problem
from .._utils.decimals import shortest_between
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats

MAX_CUTS = 255
_CUT_SAMPLE = 50_000
_LAYER_CUTS = np.linspace(-0.95, 0.95, 39)


def cuts_between(
    values: Floats, centre: float, scale: float, kind: Kind, max_cuts: int
) -> list[float]:
    """Return scaled thresholds, spread evenly over both the distinct values and the rows."""
    distinct, counts = np.unique(values, return_counts=True)
    # Neighbours that float32 cannot tell apart have no threshold between them.
    scaled = (distinct - centre) / scale
    gaps = np.flatnonzero(np.diff(scaled) > 1e-6 * np.abs(scaled[1:]) + 1e-30)
    if len(gaps) > max_cuts:
        progress = counts.cumsum()[gaps] / len(values) + gaps / len(distinct)
        levels = np.linspace(progress[0], progress[-1], max_cuts)
        gaps = gaps[np.unique(progress.searchsorted(levels))]
    pairs = zip(distinct[gaps].tolist(), distinct[gaps + 1].tolist(), strict=True)
    return [(_between(low, high, kind) - centre) / scale for low, high in pairs]


def _between(low: float, high: float, kind: Kind) -> float:
    """Return a round number, or a round date or duration, strictly between two."""
    time = round_time(low / 2 + high / 2, high / 2 - low / 2) if kind.is_temporal else None
    return shortest_between(low, high) if time is None else time


def candidate_thresholds(
    problem: Problem, rng: np.random.Generator, max_cuts: int = MAX_CUTS
) -> list[Floats]:
    """Return the thresholds that each feature may be compared with; at least one."""
    rows = problem.sample(
        min(_CUT_SAMPLE, rows_in_budget(len(problem.model_features), 1 / 4)), rng
    ).rows
    columns = np.array([feature.column for feature in problem.model_features], np.int64)
    cells = problem.table.cells(rows, columns).T
    all_cuts = []
    for feature, column in zip(problem.model_features, cells, strict=True):
        match feature:
            case NumericFeature(k, fill, low, high, centre, scale):
                values = np.where(np.isnan(column), fill, column)
                cuts = cuts_between(
                    values.clip(low, high), centre, scale, problem.table.columns[k].kind, max_cuts
                )
            case CategoryFeature(_, codes, missing, unseen):
                levels = sorted({*codes, *(value for value in (missing, unseen) if value)})
                cuts = [(a + b) / 2 for a, b in pairwise(levels)][
                    :: len(levels) // (MAX_CUTS + 1) + 1
                ]
            case MissingFeature():
                cuts = [0.5]
        all_cuts.append(np.array(cuts or [0.0]))
    return all_cuts


class PrimitiveSet:
    """The opcodes, inputs and thresholds of one run, and their ``packed`` form for the kernels."""

    def __init__(self, ops: tuple[Op, ...], n_inputs: int, cuts: Sequence[Floats] = ()) -> None:
        self.cuts = cuts
        self.packed = PackedPrimitives(
            np.array(ops, np.int64),
            np.arange(n_inputs),
            np.concatenate([[], *cuts]).astype(np.float32),
            np.cumsum([0, *map(len, cuts)]),
        )

    @classmethod
    def for_problem(
        cls,
        ops: tuple[Op, ...],
        problem: Problem,
        n_layers: int,
        rng: np.random.Generator,
        always_cut: bool = False,
    ) -> Self:
        """Return the primitives on a problem's features and the outputs of earlier layers."""
        n_inputs = len(problem.features) + n_layers
        if not (always_cut or WITH_THRESHOLD.intersection(ops)):
            return cls(ops, n_inputs)
        return cls(ops, n_inputs, candidate_thresholds(problem, rng) + [_LAYER_CUTS] * n_layers)

    def refine(self, instruction: Instruction) -> Instruction:
        """Return a decoded instruction with its exact threshold, or its shortest constant."""
        op, target, source, constant = instruction
        if op in WITH_THRESHOLD and source >= N_REGISTERS and self.cuts:
            cuts = self.cuts[source - N_REGISTERS]
            nearest = float(cuts[np.abs(cuts - constant).argmin()])
            if np.float32(nearest) == constant:
                return Instruction(op, target, source, nearest)
        if constant.is_integer():
            return instruction
        return Instruction(op, target, source, float(str(np.float32(constant))))
