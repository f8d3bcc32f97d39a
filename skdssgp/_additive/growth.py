"""Growing one sum of terms until its held-out rows stop it."""

from typing import NamedTuple

import numpy as np

from .._glm.pruning import Curve
from .._glm.splitting import MAX_SUMS, Splitter, n_sums_needed
from .._training.history.metrics import SAMPLE_SIZE
from .._training.history.recorder import HistoryRecorder
from .._training.parallel.progress import JobResult
from .._training.parallel.stopping import StopToken
from .._training.preprocessing.problem import Problem, TrainingSet
from .._training.working_set import SPOILT, sampled_rows
from .curve import pruning_curve, straight_lines
from .grower import Grower, Start
from .params import BoostingParams
from .sums import Sum

# The first rounds find the large effects, which show on any working set.
_FIRST_ROUNDS = 3


class Folds(NamedTuple):
    """A division of the rows. Each of the first ``n_used`` folds is held out of one sum."""

    n_folds: int
    n_used: int

    @classmethod
    def for_problem(cls, problem: Problem, has_few_terms: bool) -> "Folds":
        """Return the folds of a run, of which a larger table uses fewer.

        Sums of few terms are quick, and more of them give pruning more to choose from.
        """
        n_sums = n_sums_needed(problem.n_informative)
        n_units = Splitter(problem.strata, problem.groups).n_units
        n_used = min(MAX_SUMS if has_few_terms else n_sums, n_units)
        # A large table can hold out a smaller share. So can a regressor, which gains more from
        # further rows than from a finer choice of its size.
        is_large, is_regression = n_sums <= 3, problem.y.dtype.kind == "f"
        return cls(2 * MAX_SUMS if is_large else MAX_SUMS + is_regression, n_used)

    def split(self, problem: Problem, seed: int, fold: int) -> tuple[Problem, Problem]:
        """Return the training rows and the held-out ones."""
        splitter = Splitter(problem.strata, problem.groups)
        training, held_out = splitter.split(splitter.folds(self.n_folds, [seed]) == fold)
        return problem.take(training), problem.take(held_out)


class GrownSum(NamedTuple):
    """A sum, the ``curve`` of its validation losses as it is pruned, and how it was found.

    ``dispersion`` is that of its validation rows, and ``budget`` the size that its working set
    allows. It ``is_contradicted`` if it did far worse on the user's validation rows than on those
    held out of the training rows.
    """

    terms: Sum
    curve: Curve
    dispersion: float
    budget: int
    is_contradicted: bool
    recorder: HistoryRecorder
    row_evaluations: int
    fit_time: float


def _grow(grower: Grower, recorder: HistoryRecorder, stop: StopToken) -> None:
    """Add terms in rounds, until the validation loss stops falling or the time is up."""
    params, stopping, next_draw = grower.params, grower.stopping, 2
    is_larger = False
    grower.add_dominant_terms()
    if recorder.is_due():
        grower.record(recorder, stopping.mean_loss)
    for round_ in range(1, params.max_rounds + 1):
        if grower.is_exact:
            break
        if is_larger or (round_ >= next_draw and grower.working_sets.is_sampling):
            grower.draw_rows(grower.current)
            # Which rows are hard changes ever more slowly, and each draw costs a pass over all.
            next_draw = 2 * round_ + 1
        grower.add_terms(round_)
        loss = grower.validate()
        # A loss that rose may mean that rows outside the working set have become hard.
        if loss > SPOILT * stopping.mean_loss:
            next_draw = round_
        if recorder.is_due():
            grower.record(recorder, loss)
        stop.report(params.loss.unscaled_loss(stopping.mean_loss))
        if stop.expired:
            break
        may_grow = round_ >= _FIRST_ROUNDS or stopping.has_stalled
        is_larger = may_grow and grower.enlarge_working_set()
        if stopping.has_stalled and not grower.add_evolved_variables(stop):
            break


def _is_contradicted(grower: Grower, held_out: Problem, start: Start) -> bool:
    """Return whether the last sum clearly gains on its held-out rows, and none half so on X_val."""
    rows = sampled_rows(held_out, grower.params.loss, SAMPLE_SIZE, grower.rng)
    constant = rows.losses(rows.shifted(start.baseline))
    gains = constant - rows.losses(grower.current.scores(held_out, rows))
    least_gain = rows.total(gains) - 2 * rows.standard_error(gains)
    return least_gain > 2 * (1 - grower.stopping.unexplained) * rows.total(constant)


def grow_sum(
    start: Start,
    params: BoostingParams,
    folds: Folds,
    seed: int,
    fold: int,
    data: TrainingSet,
    stop: StopToken,
) -> JobResult[GrownSum]:
    """Return the sum that early stopping chooses on one fold, or on the user's validation rows."""
    recorder, output = HistoryRecorder(), start.output
    rng = np.random.default_rng([seed, fold])
    training, held_out = folds.split(data.whole_problem(output), seed, fold)
    given = data.validation_problem(output.model_features)
    grower = Grower(training, given or held_out, params, start, rng)
    _grow(grower, recorder, stop)
    is_contradicted = bool(given) and _is_contradicted(grower, held_out, start)
    stopping, best = grower.stopping, grower.stopping.best
    if grower.working_sets.is_sampling and not stop.expired:
        # The latest terms may have spoilt rows outside the working set. A new one has those rows.
        grower.draw_rows(best)
        grower.glm.refit()
        best = grower.current
    lines = straight_lines(grower, best)
    curve = pruning_curve(grower, best, lines, stop)
    terms, budget = best.with_terms(lines), params.grown_budget(grower.growth)
    costs = recorder, grower.n_evaluated, recorder.elapsed
    return JobResult(GrownSum(terms, curve, stopping.dispersion, budget, is_contradicted, *costs))
