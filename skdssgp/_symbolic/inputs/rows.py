"""The rows and the inputs that a search for a formula reads."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from ..._glm.splitting import Splitter
from ..._model.features import Feature, NumericFeature
from ..._model.operators import N_REGISTERS, Instruction, Op
from ..._model.program import Program
from ..._model.units import in_column_units
from ..._training.preprocessing.problem import Problem
from ..._training.preprocessing.scaling import uncentred
from ..._training.sums import packed_programs
from ..._utils.typing import Floats, Indices

# Columns of these sizes stay clear of the guard of division, and of overflow in a product.
_LEAST_SIZE, _MOST_SIZE = 1e-4, 1e9
# A column that varies by less than this share of its size is all but constant unless it is centred.
_LEAST_VARIATION = 1e-3
# Under this share it may be a year as well as a temperature, so it is offered in both ways.
_LITTLE_VARIATION = 0.02
# A table of up to this many rows has none to spare for a hold-out.
FEW_TO_HOLD_OUT = 250


class TrainValidationSplit(NamedTuple):
    """Samples of the ``training`` and the ``held_out`` rows, and all that training must avoid."""

    training: Indices
    held_out: Indices
    excluded: Indices

    @classmethod
    def of(cls, problem: Problem, max_rows: int, may_hold_out: bool) -> "TrainValidationSplit":
        """Return the split of a table. It has no seed, so that a warm start keeps to it."""
        n_rows = len(problem.y)
        rng = np.random.default_rng(0)
        drawn = rng.choice(n_rows, min(n_rows, max_rows), replace=False)
        if n_rows <= FEW_TO_HOLD_OUT or not may_hold_out:
            return cls(drawn, drawn[:0], drawn[:0])
        groups = None if problem.groups is None else problem.groups[drawn]
        splitter = Splitter(np.zeros(len(drawn), np.uint8), groups)
        held_out, _, apart = splitter.holdout(True, False, rng)
        excluded = drawn[apart]
        if problem.groups is not None:
            excluded = np.flatnonzero(np.isin(problem.groups, problem.groups[excluded]))
        return cls(np.delete(drawn, apart), drawn[held_out], excluded)


def raw_feature(f: NumericFeature) -> NumericFeature:
    """Return the feature with its column's own zero, and its own unit unless that is extreme."""
    size = max(abs(f.centre), abs(f.fill), f.scale)
    if _LEAST_SIZE <= size <= _MOST_SIZE:
        return in_column_units(f)
    return uncentred(replace(f, centre=size), f.is_clipped)


def plain_features(feature: Feature, is_temporal: bool) -> list[Feature]:
    """Return the `raw_feature`, or where the column's own zero is of little use the centred one."""
    if not isinstance(feature, NumericFeature):
        return [feature]
    if is_temporal or feature.scale < _LEAST_VARIATION * abs(feature.centre):
        return [feature]
    is_far_from_zero = feature.scale < _LITTLE_VARIATION * abs(feature.centre)
    return [raw_feature(feature), feature] if is_far_from_zero else [raw_feature(feature)]


def read_inputs(problem: Problem, rows: Indices) -> Floats:
    """Return the features in float64, by feature and row."""
    programs = [
        Program((Instruction(Op.ADD, 0, N_REGISTERS + k),)) for k in range(len(problem.features))
    ]
    return packed_programs(problem, programs).outputs(problem.table, rows)


def relevant_inputs(inputs: Floats, y: Floats, n_wanted: int) -> list[int]:
    """Return the inputs whose ranks, or distance from the middle, go most with those of ``y``."""
    if len(inputs) <= n_wanted:
        return list(range(len(inputs)))

    def trends(values: Floats) -> Floats:
        ranks = rankdata(values, axis=-1) - (len(y) + 1) / 2
        both = np.array([ranks, np.abs(ranks) - np.abs(ranks).mean(axis=-1, keepdims=True)])
        return both / (np.linalg.norm(both, axis=-1, keepdims=True) + 1e-300)

    relevance = np.abs(trends(inputs) @ trends(y).T).max(axis=(0, 2))
    return sorted(np.argsort(-relevance, kind="stable")[:n_wanted].tolist())
