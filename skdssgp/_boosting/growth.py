"""One run of boosting: a few sums of programs, each grown until its hold-out rows stop it."""

from dataclasses import replace

import numpy as np

from .._evolution.primitives import PrimitiveSet
from .._history.metrics import SAMPLE_SIZE, confusion_sums, metrics_from_sums
from .._history.recorder import HistoryRecorder, hardness
from .._history.records import RunResult
from .._model.program import Program
from .._parallel.progress import JobResult
from .._parallel.stopping import StopToken
from .._prediction.predictor import PackedFunction
from .._preprocessing.problem import OutputSpec, Problem, TrainingSet
from .candidates import CandidateGenerator
from .early_stopping import EarlyStopping, holdout_splits
from .params import BoostingParams
from .stepwise import StepwiseGLM
from .terms import WeightedSum
from .working_set import WorkingSet


def _record_round(
    recorder: HistoryRecorder, n_evaluated: int, loss: float, glm: StepwiseGLM
) -> None:
    """Record the working set as one block, in which a row's difficulty is its gradient's size."""
    working = glm.rows
    rows, sizes = working.problem.table.original(np.arange(len(working))), abs(glm.derivatives()[0])
    error = float(sizes.sum() / working.weights.sum())
    recorder.record(
        n_evaluated, loss, rows, error, rows, sizes / np.maximum(working.weights, 1e-30)
    )


def _grow_sum(
    training: Problem,
    validation: Problem,
    params: BoostingParams,
    primitives: PrimitiveSet,
    start: tuple[Program, ...],
    recorder: HistoryRecorder,
    rng: np.random.Generator,
    stop: StopToken,
) -> tuple[WeightedSum, int]:
    """Return the sum that early stopping chose, and the row evaluations of the search."""
    intercept = params.loss.baseline(training.y, training.weights)
    terms = WeightedSum(start, np.append(intercept, np.zeros(len(start))))
    early_stopping, next_draw, n_evaluated = EarlyStopping(validation, params, terms, rng), 0, 0
    for round_ in range(params.max_rounds + 1):
        penalty = replace(params.penalty, ridge=params.penalty.ridge * early_stopping.unexplained)
        if round_ == next_draw:
            rows = WorkingSet.by_difficulty(training, params.loss, terms, params.working_size, rng)
            glm = StepwiseGLM(rows, terms, penalty)
            generator = CandidateGenerator(rows, params, primitives, rng)
            # Which rows are hard changes ever more slowly, and each draw costs a pass over all.
            next_draw = -1 if len(rows) >= training.table.n_rows else round_ * 4 // 3 + 2
        glm.penalty = penalty
        if round_:
            candidates, evaluations = generator.propose(glm, stop)
            glm.select(candidates, params.max_added(round_, min(training.counts)), params.budget())
            n_evaluated += evaluations
        elif start:
            glm.converge(20)
        terms = glm.terms
        loss = early_stopping.update(terms)
        if recorder.is_due():
            _record_round(recorder, n_evaluated, loss, glm)
        stop.report(early_stopping.least_loss)
        if early_stopping.should_stop or (round_ and stop.expired):
            break
    return early_stopping.best, n_evaluated


def grow_sums(
    output: OutputSpec,
    params: BoostingParams,
    start: tuple[Program, ...],
    seed: int,
    data: TrainingSet,
    stop: StopToken,
) -> JobResult[list[WeightedSum]]:
    """Return a sum for each hold-out split, each grown from the programs ``start``."""
    problem, validation = data.problem(output), data.validation_problem(output)
    recorders, rng = [HistoryRecorder()], np.random.default_rng(seed)
    primitives = PrimitiveSet(params.ops, problem, 0, rng, always_cut=True)
    sums: list[WeightedSum] = []
    n_evaluated = 0
    for training, held_out in holdout_splits(problem, rng):
        recorders += [HistoryRecorder()] if sums else []
        terms, evaluations = _grow_sum(
            training, validation or held_out, params, primitives, start, recorders[-1], rng, stop
        )
        sums.append(terms)
        n_evaluated += evaluations
        if stop.expired:
            break
    mean, sample = WeightedSum.mean(sums), problem.sample(SAMPLE_SIZE, rng)
    scores = PackedFunction(mean.function(problem.features).pruned()).raw(
        problem.table, sample.rows
    )
    (totals,) = confusion_sums(scores[None], np.zeros(1), sample.y, sample.weights)
    metrics = metrics_from_sums(totals, None)
    # The sums' learning curves are alike, so the first stands for all.
    records = recorders[0].history(), hardness(recorders, lambda rows: rows)
    result = RunResult(
        seed, metrics, mean.n_instructions, recorders[0].elapsed, n_evaluated, *records
    )
    return JobResult(sums, result)
