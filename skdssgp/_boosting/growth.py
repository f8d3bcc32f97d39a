"""Growing one sum of terms, until its hold-out rows stop it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from .._history.recorder import HistoryRecorder
from .._kernels.extension import PRODUCT
from .._kernels.factors import LINEAR, VARIABLE_SHIFT
from .._model.size import term_size
from .._parallel.progress import JobResult
from .._parallel.stopping import StopToken
from .._preprocessing.problem import TrainingSet
from .._utils.typing import Floats
from .early_stopping import Folds
from .front import Curve, smaller_size
from .grower import Grower, Start
from .params import PLAIN_SIZE, BoostingParams
from .stepwise import StepwiseGLM, TermTraits
from .terms import WeightedSum
from .variables import Term, linear_factor
from .working_set import WorkingSet


class GrownSum(NamedTuple):
    """A sum, the share of its baseline's validation loss that it leaves, and how it was found.

    ``curve`` has the validation losses of the sum as it is pruned.
    """

    terms: WeightedSum
    unexplained: float
    curve: Curve
    recorder: HistoryRecorder
    row_evaluations: int
    fit_time: float


def _with_lines(grower: Grower) -> tuple[Sequence[Term], Floats]:
    """Return the best sum, and at weight zero a straight line in each of its variables.

    Under the ridge, several bent terms may have taken a line's place. Pruning can undo that.
    """
    (terms, weights), variables = grower.stopping.best, grower.variables
    used = sorted({factor >> VARIABLE_SHIFT for term in terms for factor in term})
    lines = [
        (linear_factor(k),)
        for k in used
        if variables.kinds[k, LINEAR] and variables.may_start[PRODUCT]
    ]
    lines = [line for line in lines if line not in terms and grower.rules.sign(line) is not None]
    return [*terms, *lines], np.pad(weights, ((0, 0), (0, len(lines))))


def _pruning_curve(
    grower: Grower, terms: Sequence[Term], weights: Floats, stop: StopToken
) -> Curve:
    """Return the validation losses of a sum, as its terms are dropped."""
    stopping, params, variables = grower.stopping, grower.params, grower.variables

    @cache
    def traits(term: Term) -> TermTraits:
        own, features = grower.rules.traits(term), grower.training.model_features
        return own._replace(size=own.size and term_size(variables.program(term), features))

    outputs = variables.outputs(grower.extender.values, terms)
    single = {term: row.copy() for term, row in zip(terms, outputs, strict=True) if len(term) == 1}
    rows = grower.glm.rows.distilling(weights, outputs, params.pruning.target_share)
    penalty = replace(params.pruning_penalty(stopping.unexplained), min_gain=0.0)
    glm = StepwiseGLM(rows, terms, outputs, traits, weights, penalty, grower.rng)
    sizes, scores = [int(glm.sizes.sum())], [stopping.scores(terms, weights)]
    while sizes[0]:
        # The loss changes slowly at large sizes, where steps cost most.
        n_steps = 4 if stop.expired else 2 if sizes[0] > 100 else 1
        glm.select(0, 0, size := smaller_size(sizes[0], n_steps))
        if size <= PLAIN_SIZE < sizes[0]:
            glm = glm.exchanged(single, size)
        sizes.insert(0, int(glm.sizes.sum()))
        scores.insert(0, stopping.scores(glm.terms, glm.weights))
    return Curve.measure(sizes, scores, stopping.rows)


def grow_sum(
    start: Start,
    params: BoostingParams,
    folds: Folds,
    fold: int,
    data: TrainingSet,
    stop: StopToken,
) -> JobResult[GrownSum]:
    """Return the sum that early stopping chooses on one fold, or on the user's validation rows."""
    recorder, output = HistoryRecorder(), start.output
    rng = np.random.default_rng([folds.seed, fold])
    problem = data.whole_problem(output.features, output.model_features)
    training, held_out = folds.split(problem, fold)
    held_out = data.validation_problem(output.model_features) or held_out
    width = len(start.variables) + 4 * params.loss.n_outputs
    validation = WorkingSet.sampled(held_out, params.loss, width, rng)
    grower, next_draw = Grower(training, validation, params, start, rng), 2
    stopping, loss = grower.stopping, 0.0
    if start.given or start.terms:
        grower.fit_start()
        if recorder.is_due():
            grower.record(recorder, stopping.least_loss)
    for round_ in range(1, params.max_rounds + 1):
        if not len(grower.variables) or stopping.is_exact or (start.is_final and grower.is_right()):
            break
        # A worse validation loss may mean that rows outside the working set have become hard.
        is_due = round_ >= next_draw or loss > 1.05 * stopping.least_loss
        if is_due and len(grower.glm.rows) < len(training.y):
            grower.draw_rows(grower.glm.terms, grower.glm.weights)
            # Which rows are hard changes ever more slowly, and each draw costs a pass over all.
            next_draw = int(round_ * 1.5) + 2
        grower.add_terms(round_)
        loss = stopping.update(grower.glm.terms, grower.glm.weights)
        if recorder.is_due():
            grower.record(recorder, loss)
        stop.report(params.loss.unscaled_loss(stopping.least_loss))
        if stop.expired:
            break
        if stopping.should_stop and not (
            grower.try_without_surcharge() or grower.add_evolved_variables(stop)
        ):
            break
    best = _with_lines(grower)
    terms, curve = grower.as_sum(*best), _pruning_curve(grower, *best, stop)
    return JobResult(
        GrownSum(terms, stopping.unexplained, curve, recorder, grower.n_evaluated, recorder.elapsed)
    )
