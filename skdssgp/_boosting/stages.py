"""The stages of a boosted model: their final weights, losses and importances."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._losses.links import log_probabilities
from .._model.model import Link, Model, Stage
from .._prediction.importances import permutation_importances
from .._prediction.predictor import Predictor
from .._prediction.staged import StagedPredictor
from .._preprocessing.problem import TrainingSet
from .._utils.decimals import significant
from .._utils.memory import rows_in_budget
from .._utils.sampling import subsample_indices
from .._utils.typing import ClassIndices, Floats

# Five digits are more than the data can tell, and keep the printed model short.
WEIGHT_DIGITS = 5
_TEMPERATURES = np.linspace(0.5, 1, 6)
_LOSS_ROWS, _IMPORTANCE_ROWS = 8192, 512

# For each decision function, its intercept and the weights of its first programs.
StageWeights = tuple[tuple[float, ...], ...]


def _loss_and_error(
    scores: Floats, link: Link, y: ClassIndices, weights: Floats
) -> tuple[float, float]:
    """Return the log loss and the error rate, for ``weights`` that sum to one."""
    logs = log_probabilities(scores, link)
    return float(-logs[np.arange(len(y)), y] @ weights), float((logs.argmax(axis=1) != y) @ weights)


def _temperature(
    stage: StageWeights, scores: Floats, link: Link, y: ClassIndices, weights: Floats
) -> float:
    """Return the factor on a stage's scores that gives the least log loss (temperature scaling).

    Each class's odds were fitted one-vs-rest, so their softmax counts the evidence up to twice.
    """
    if link is Link.LOGIT or all(len(own) == 1 for own in stage):
        return 1.0
    return min(_TEMPERATURES, key=lambda t: _loss_and_error(t * scores, link, y, weights)[0])


def build_stages(model: Model, nested: Sequence[StageWeights], data: TrainingSet) -> list[Stage]:
    """Return a stage for each set of weights, scaled by its temperature and then measured."""
    held_out = data.validation or data
    n_rows = min(_LOSS_ROWS, rows_in_budget(len(nested) * len(model.functions), 1 / 8))
    rows = subsample_indices(held_out.table.n_rows, n_rows)
    weights = np.ones(len(rows)) if held_out.weights is None else held_out.weights[rows] + 1e-30
    sample: Any = model.link, held_out.y[rows], weights / weights.sum()
    all_scores = StagedPredictor(model, nested).scores(held_out.table.take(rows))
    scaled, metrics = [], []
    for stage, scores in zip(nested, all_scores, strict=True):
        factor = _temperature(stage, scores, *sample)
        scaled.append(
            tuple(tuple(significant(factor * w, WEIGHT_DIGITS) for w in own) for own in stage)
        )
        metrics.append(_loss_and_error(factor * scores, *sample))
    staged = StagedPredictor(model, scaled)
    importances = permutation_importances(
        Predictor(model),
        data.table,
        data.y,
        data.weights,
        lambda table: np.exp(log_probabilities(staged.scores(table), model.link)),
        _IMPORTANCE_ROWS,
    )
    return [
        Stage(stage, loss, error, tuple(shares))
        for stage, (loss, error), shares in zip(scaled, metrics, importances.tolist(), strict=True)
    ]
