"""The inputs that all trainers take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data import Source, Table
from .._data.streams import WholeTable
from .._glm.losses.base import Loss
from .._model.model import DecisionFunction, Link, Model, scored_classes
from .._utils.typing import Floats, Indices, Mask
from .parallel.pool import Pool
from .prediction.offset import Offset
from .preprocessing.problem import OutputSpec, TrainingSet

# The magnitude of the constant score of a class that has no rows, or all of them. Under softmax
# it must be beyond any score that the other classes can have.
_CERTAIN = {Link.LOGIT: 30.0, Link.SOFTMAX: 1e6}

# Given some rows of the training set, or None for the user's validation rows, this returns a
# function that judges a model on them by the user's ``scoring``. That gives a loss: less is better.
Scorer = Callable[[Indices | None], Callable[[Model], float]]


@dataclass(frozen=True, eq=False)
class FitContext:
    """The data, workers and random state of one fit.

    ``baseline`` is a model of constant functions; a trainer replaces those of ``class_indices``,
    which are the classes that can be learnt. ``outputs`` has their features, for each or for all at
    once. ``data`` has the table that the fitted model reads, and ``pool.data`` the one for the
    search. ``warm_starts`` is empty in a fresh fit. ``source`` and ``validation_source`` are the
    tables as they were given. If ``data`` is a sample, ``whole`` may read all the rows again.
    """

    data: TrainingSet
    loss: Loss
    pool: Pool
    classes: NDArray[Any]
    baseline: Model
    class_indices: Sequence[int]
    outputs: Sequence[OutputSpec]
    warm_starts: Sequence[Any]
    n_fits: int
    rng: np.random.Generator
    source: Source
    offset: Offset | None
    whole: WholeTable | None = None
    validation_source: Source | None = None

    def model(self, functions: Sequence[DecisionFunction]) -> Model:
        """Return the model with these functions, one for each of ``outputs``."""
        by_class = dict(zip(self.baseline.class_indices, self.baseline.functions, strict=True))
        by_class |= zip((output.class_index for output in self.outputs), functions, strict=True)
        return replace(self.baseline, functions=tuple(by_class.values()))

    def all_weights(self, weights: Floats) -> tuple[tuple[float, ...], ...]:
        """Return every function's intercept and weights, given a row for each that is learnt."""
        zeros = [0.0] * (weights.shape[1] - 1)
        learnt = dict(zip(self.class_indices, weights.tolist(), strict=True))
        pairs = zip(self.baseline.class_indices, self.baseline.functions, strict=True)
        return tuple(tuple(learnt.get(k, [function.intercept, *zeros])) for k, function in pairs)


def baseline_model(table: Table, classes: NDArray[Any], present: Mask) -> Model:
    """Return a constant model that rules out the classes that are not ``present``."""
    link = Link.for_classes(len(classes))
    functions = tuple(
        DecisionFunction((), (), (), intercept=_CERTAIN[link] if present[k] else -_CERTAIN[link])
        for k in scored_classes(len(classes))
    )
    return Model(table.columns, table.naming, functions, link, tuple(classes.tolist()))
