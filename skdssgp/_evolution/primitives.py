"""What random instructions are made of: opcodes, inputs, and thresholds between data values."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from .._kernels.layout import Alphabet
from .._model.features import CategoryFeature, MissingFeature, NumericFeature
from .._model.operators import FUNCTIONS, N_REGISTERS, WITH_THRESHOLD, Instruction, Op
from .._preprocessing.problem import Problem
from .._utils.decimals import shortest_between

MAX_CUTS = 255
_CUT_SAMPLE = 50_000
_LAYER_CUTS = np.linspace(-0.95, 0.95, 39)


def opcodes(function_set: Iterable[str]) -> tuple[Op, ...]:
    if isinstance(function_set, str) or not isinstance(function_set, Iterable):
        raise ValueError(f"function_set must be a sequence of names; got {function_set!r}.")
    names = list(function_set)
    if not names or any(not isinstance(name, str) or name not in FUNCTIONS for name in names):
        raise ValueError(
            f"function_set must hold one or more of {', '.join(map(repr, FUNCTIONS))}; got {names}."
        )
    return tuple(op for name, ops in FUNCTIONS.items() if name in names for op in ops)


def _cuts_between(values: NDArray[np.float64], centre: float, scale: float) -> list[float]:
    """Scaled thresholds, spread evenly over both the distinct values and the rows."""
    distinct, counts = np.unique(values, return_counts=True)
    # Neighbours that float32 cannot tell apart have no threshold between them.
    scaled = (distinct - centre) / scale
    gaps = np.flatnonzero(np.diff(scaled) > 1e-6 * np.abs(scaled[1:]) + 1e-30)
    if len(gaps) > MAX_CUTS:
        progress = counts.cumsum()[gaps] / len(values) + gaps / len(distinct)
        levels = np.linspace(progress[0], progress[-1], MAX_CUTS)
        gaps = gaps[np.unique(progress.searchsorted(levels))]
    between = map(shortest_between, distinct[gaps].tolist(), distinct[gaps + 1].tolist())
    return [(cut - centre) / scale for cut in between]


def feature_cuts(problem: Problem, rng: np.random.Generator) -> list[NDArray[np.float64]]:
    """The thresholds of each feature; at least one."""
    rows = problem.sample(min(_CUT_SAMPLE, 2**22 // max(len(problem.final), 1)), rng).rows
    columns = np.array([feature.column for feature in problem.final], np.int64)
    cells = problem.table.cells(rows, columns).T
    all_cuts = []
    for feature, column in zip(problem.final, cells, strict=True):
        match feature:
            case NumericFeature(_, fill, low, high, centre, scale):
                values = np.where(np.isnan(column), fill, column)
                cuts = _cuts_between(values.clip(low, high), centre, scale)
            case CategoryFeature(_, codes, missing, _):
                levels = sorted({*codes, missing} if np.isnan(column).any() else set(codes))
                cuts = [(a + b) / 2 for a, b in pairwise(levels)][:: len(levels) // MAX_CUTS + 1]
            case MissingFeature():
                cuts = [0.5]
        all_cuts.append(np.array(cuts or [0.0]))
    return all_cuts


class Vocabulary:
    """An `Alphabet` for the kernels, and the way back from its float32 thresholds."""

    def __init__(
        self,
        ops: tuple[Op, ...],
        problem: Problem,
        n_layers: int,
        rng: np.random.Generator,
        always_cut: bool = False,
    ) -> None:
        n_inputs = len(problem.features) + n_layers
        self.cuts = []
        if always_cut or WITH_THRESHOLD.intersection(ops):
            self.cuts = feature_cuts(problem, rng) + [_LAYER_CUTS] * n_layers
        self.alphabet = Alphabet(
            np.array(ops, np.int64),
            np.arange(n_inputs),
            np.concatenate([[], *self.cuts]).astype(np.float32),
            np.cumsum([0, *map(len, self.cuts)]),
        )

    def refine(self, instruction: Instruction) -> Instruction:
        """Give a threshold its exact value, and any other constant its shortest."""
        op, target, source, constant = instruction
        if op in WITH_THRESHOLD and source >= N_REGISTERS and self.cuts:
            cuts = self.cuts[source - N_REGISTERS]
            nearest = float(cuts[np.abs(cuts - constant).argmin()])
            if np.float32(nearest) == constant:
                return Instruction(op, target, source, nearest)
        if constant.is_integer():
            return instruction
        return Instruction(op, target, source, float(str(np.float32(constant))))
