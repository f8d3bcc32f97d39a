"""The records of a fit's runs: an entry for each layer and class."""

from collections.abc import Iterator, Sequence

from .._training.context import FitContext
from .._training.history.metrics import TrainingMetrics, metrics_by_class
from .._training.history.recorder import hardness
from .._training.history.records import RunRecord, RunResult
from .._training.preprocessing.problem import Problem
from .._training.working_set import sampled_rows
from .._utils.sampling import SMALL_SAMPLE
from .growth import EnsembleMember, Layer
from .sums import mean


def _results(
    context: FitContext, problem: Problem, seed: int, layers: Sequence[Layer]
) -> list[RunResult]:
    """Return the result of one layer of a run's members, for each class or for a regressor."""
    loss = context.loss
    averaged = mean([layer.best for layer in layers])
    rows = sampled_rows(problem, loss, 2 * SMALL_SAMPLE, context.rng)
    scores = averaged.scores(problem, rows)
    targets = rows.y
    weights = rows.weights
    if loss.link.is_regression:
        error = loss.error(targets, scores, weights)
        metrics = [
            TrainingMetrics(
                loss=error,
                training_error=error,
                detection_rate=0.0,
                false_positive_rate=0.0,
                degenerate=not averaged.terms,
                squared_error=error**2,
            )
        ]
    else:
        metrics = metrics_by_class(scores, targets, weights)
    # The members' learning curves are alike, so the first stands for all.
    history = layers[0].recorder.history()
    hard_rows = hardness([layer.recorder for layer in layers], lambda rows: rows)
    return [
        RunResult(
            seed=seed,
            metrics=of_class,
            n_instructions=averaged.size,
            fit_time=sum(layer.fit_time for layer in layers),
            row_evaluations=sum(layer.row_evaluations for layer in layers),
            history=history,
            hardness=hard_rows,
        )
        for of_class in metrics
    ]


def run_records(
    context: FitContext, problem: Problem, members: Sequence[EnsembleMember]
) -> Iterator[RunRecord]:
    """Yield the records of one run. A layer is kept if any of the run's members has kept it."""
    for place in range(max(len(member.layers) for member in members)):
        layers = [member.layers[place] for member in members if place < len(member.layers)]
        is_kept = any(place < member.n_kept for member in members)
        results = _results(context, problem, members[0].split.seed, layers)
        for class_index, result in zip(context.class_indices, results, strict=True):
            yield RunRecord(class_index, place, is_kept, result)
