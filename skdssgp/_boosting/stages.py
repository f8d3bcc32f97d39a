"""Making the classes' scores agree, and measuring each stage of a boosted model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import log_expit, log_softmax

from .._history.records import importances
from .._model.model import Model
from .._prediction.predictor import Floats, Predictor
from .._prediction.staged import Stage, StagedPredictor
from .._preprocessing.preprocessor import spread_rows
from .._preprocessing.problem import TrainingSet
from .._utils.decimals import significant

_TEMPERATURES = np.linspace(0.5, 1, 6)


def _log_probabilities(scores: Floats) -> Floats:
    if scores.shape[-1] == 1:
        positive = log_expit(scores)
        return np.concatenate([positive - scores, positive], axis=-1)
    return log_softmax(scores, axis=-1)


def measured(model: Model, stages: Sequence[Stage], data: TrainingSet) -> list[Stage]:
    """The stages with their loss, error and importances.

    Each class's odds were fitted against all the others, so their softmax counts the evidence up
    to twice. With more than two classes, a stage's weights are scaled back by what fits best.
    """
    judged = data.validation or data
    rows = spread_rows(judged.table.n_rows, min(8192, 2**21 // (len(stages) * len(model.scorers))))
    table = judged.table.take(rows)
    labels = judged.labels[rows]
    weights = np.ones(len(rows)) if judged.weights is None else judged.weights[rows] + 1e-30
    weights = weights / weights.sum()
    results = []
    for stage, scores in zip(stages, StagedPredictor(model, stages).scores(table), strict=True):
        factors = (
            _TEMPERATURES
            if len(model.scorers) > 1 and any(map(any, (w[1:] for w in stage.weights)))
            else np.ones(1)
        )
        logs = _log_probabilities(factors[:, None, None] * scores)
        losses = -logs[:, np.arange(len(rows)), labels] @ weights
        factor = factors[losses.argmin()]
        scaled = tuple(tuple(significant(factor * w, 5) for w in own) for own in stage.weights)
        results.append(
            Stage(scaled, float(losses.min()), float((logs[0].argmax(axis=1) != labels) @ weights))
        )
    staged = StagedPredictor(model, results)
    shares = importances(
        Predictor(model),
        data.table,
        lambda sample: np.exp(_log_probabilities(staged.scores(sample))),
        max_rows=512,
    )
    return [
        replace(s, importances=tuple(own)) for s, own in zip(results, shares.tolist(), strict=True)
    ]
