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
from ..fitting.least_squares import TINY

# A run compares its formulas on at most this many rows.
SEARCH_ROWS = 4096
# A table of up to this many rows has none to spare for validation.
SMALL_TABLE_ROWS = 250
# Columns of these sizes stay clear of the guard of division, and of overflow in a product.
_MIN_SIZE, _MAX_SIZE = 1e-4, 1e9
# A column that varies by less than this share of its size is all but constant unless it is centred.
_MIN_VARIATION = 1e-3
# Under this share it may be a year as well as a temperature, so it is offered in both ways.
_LITTLE_VARIATION = 0.02


class TrainValidationSplit(NamedTuple):
    """Samples of the ``training`` and ``validation`` rows, and all that training must avoid."""

    training: Indices
    validation: Indices
    excluded: Indices

    @classmethod
    def of(cls, problem: Problem, max_rows: int, may_hold_out: bool) -> "TrainValidationSplit":
        """Return the split of a table. It has no seed, so that a warm start keeps to it."""
        n_rows = len(problem.y)
        rng = np.random.default_rng(0)
        drawn = rng.choice(n_rows, min(n_rows, max_rows), replace=False)
        if n_rows <= SMALL_TABLE_ROWS or not may_hold_out:
            return cls(drawn, drawn[:0], drawn[:0])
        groups = None if problem.groups is None else problem.groups[drawn]
        splitter = Splitter(np.zeros(len(drawn), np.uint8), groups)
        validation, _, apart = splitter.holdout(validate=True, calibrate=False, rng=rng)
        excluded = drawn[apart]
        if problem.groups is not None:
            excluded = np.flatnonzero(np.isin(problem.groups, problem.groups[excluded]))
        return cls(np.delete(drawn, apart), drawn[validation], excluded)


def raw_feature(feature: NumericFeature) -> NumericFeature:
    """Return the feature with its column's own zero, and its own unit unless that is extreme."""
    size = max(abs(feature.centre), abs(feature.fill), feature.scale)
    if _MIN_SIZE <= size <= _MAX_SIZE:
        return in_column_units(feature)
    return uncentred(replace(feature, centre=size), feature.is_clipped)


def plain_features(feature: Feature, is_temporal: bool) -> list[Feature]:
    """Return the `raw_feature`, or where the column's own zero is of little use the centred one."""
    if not isinstance(feature, NumericFeature):
        return [feature]
    if is_temporal or feature.scale < _MIN_VARIATION * abs(feature.centre):
        return [feature]
    if feature.scale < _LITTLE_VARIATION * abs(feature.centre):
        return [raw_feature(feature), feature]
    return [raw_feature(feature)]


def read_inputs(problem: Problem, rows: Indices) -> Floats:
    """Return the features in float64, by feature and row."""
    programs = [
        Program((Instruction(Op.ADD, 0, N_REGISTERS + k),)) for k in range(len(problem.features))
    ]
    return packed_programs(problem, programs).outputs(problem.table, rows)


def _trends(values: Floats) -> Floats:
    """Return the ranks of some values, and their distances from the middle, both standardised."""
    ranks = rankdata(values, axis=-1) - (values.shape[-1] + 1) / 2
    distances = np.abs(ranks)
    both = np.array([ranks, distances - distances.mean(axis=-1, keepdims=True)])
    return both / (np.linalg.norm(both, axis=-1, keepdims=True) + TINY)


def relevant_inputs(inputs: Floats, y: Floats, n_wanted: int) -> list[int]:
    """Return the inputs whose ranks, or distance from the middle, go most with those of ``y``."""
    if len(inputs) <= n_wanted:
        return list(range(len(inputs)))
    relevance = np.abs(_trends(inputs) @ _trends(y).T).max(axis=(0, 2))
    return sorted(np.argsort(-relevance, kind="stable")[:n_wanted].tolist())
