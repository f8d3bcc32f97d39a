"""Growing one sum of terms until its held-out rows stop it, and pruning it on those rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._glm.design import Candidates
from .._glm.pruning import Curve, eliminate, exchange
from .._glm.solver import StepwiseGLM
from .._glm.splitting import Splitter
from .._history.metrics import SAMPLE_SIZE
from .._history.recorder import HistoryRecorder
from .._kernels.extension import PRODUCT
from .._kernels.factors import LINEAR
from .._parallel.progress import JobResult
from .._parallel.stopping import StopToken
from .._preprocessing.problem import Problem, TrainingSet
from .._training.working_set import SPOILT, sampled_rows
from .._utils.typing import Floats32
from .grower import Grower, Start
from .params import TRUTH_SHARE, BoostingParams, pruning_penalty
from .sums import Sum
from .terms import Term, factors_of, line

_N_FOLDS = _N_SMALL = 5
_N_LARGE = 2
# From this many informative rows on, a sum is steady enough to need little averaging.
_LARGE_TABLE = 4000
# Up to these sizes, pruning tries other terms in the places of a sum's, and takes short steps.
_EXCHANGE_SIZE, _FINE_SIZE = 3, 12


class Folds(NamedTuple):
    """A division of the rows. Each of the first ``n_used`` folds is held out of one sum."""

    n_folds: int
    n_used: int

    @classmethod
    def for_problem(cls, problem: Problem, has_few_terms: bool) -> "Folds":
        """Return five folds. A large table gets ten, of which two are used.

        Sums of few terms are quick, and five of them give pruning more to choose from.
        """
        is_large = problem.n_informative >= _LARGE_TABLE
        n_used = _N_LARGE if is_large and not has_few_terms else _N_SMALL
        n_units = Splitter(problem.strata, problem.groups).n_units
        return cls(_N_FOLDS * (1 + is_large), min(n_used, n_units))

    def split(self, problem: Problem, seed: int, fold: int) -> tuple[Problem, Problem]:
        """Return the training rows and the held-out ones."""
        splitter = Splitter(problem.strata, problem.groups)
        training, held_out = splitter.split(splitter.folds(self.n_folds, [seed]) == fold)
        return problem.take(training), problem.take(held_out)


class GrownSum(NamedTuple):
    """A sum, the ``curve`` of its validation losses as it is pruned, and how it was found.

    ``dispersion`` is that of its validation rows. It ``is_contradicted`` if it did far worse on the
    user's validation rows than on those held out of the training rows.
    """

    terms: Sum
    curve: Curve
    dispersion: float
    is_contradicted: bool
    recorder: HistoryRecorder
    row_evaluations: int
    fit_time: float


def _grow(grower: Grower, recorder: HistoryRecorder, stop: StopToken) -> None:
    """Add terms in rounds, until the validation loss stops falling or the time is up."""
    params, stopping, next_draw = grower.params, grower.stopping, 2
    grower.add_dominant_terms()
    if recorder.is_due():
        grower.record(recorder, stopping.mean_loss)
    for round_ in range(1, params.max_rounds + 1):
        if grower.is_exact:
            break
        if round_ >= next_draw and grower.working_sets.is_sampling:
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
        if stopping.has_stalled and not grower.add_evolved_variables(stop):
            break


def _lines(grower: Grower, best: Sum) -> list[Term]:
    """Return a straight line in each variable of a sum, unless that is one of its terms.

    Under the ridge, several bent terms may have taken a line's place. Pruning can undo that.
    """
    variables, terms, used = grower.variables, set(best.terms), best.used_variables().tolist()
    is_allowed = variables.kinds[:, LINEAR] & variables.may_follow[0, PRODUCT]
    lines = [line(k) for k in used if is_allowed[k]]
    return [term for term in lines if term not in terms and grower.rules.sign(term) is not None]


def _pruning_curve(grower: Grower, best: Sum, lines: Sequence[Term], stop: StopToken) -> Curve:
    """Return the validation losses of a sum, as it is pruned in the way that the mean will be."""
    stopping = grower.stopping

    def sized(terms: Sequence[Term]) -> Candidates:
        return grower.candidates(terms)._replace(traits=grower.rules.pruning_traits(terms))

    terms, rows = sized(best.terms), grower.glm.rows
    rows = rows.distilling(rows.scores(terms.outputs, best.weights), TRUTH_SHARE)
    penalty = pruning_penalty(stopping.dispersion)._replace(price=0.0)
    glm = StepwiseGLM(rows, penalty, terms, best.weights, grower.rng)
    single = sized([term for term in (*best.terms, *lines) if len(factors_of(term)) == 1])
    sizes, scores = list[int](), list[Floats32]()
    for limit in eliminate(glm, glm.size, glm.size, _FINE_SIZE, lambda: stop.expired):
        if 0 < limit.size <= _EXCHANGE_SIZE:
            exchange(glm, single, limit, limit.size)
        sizes.insert(0, glm.size)
        scores.insert(0, grower.held_out_scores(Sum(grower.variables, glm.terms, glm.weights)))
    return Curve.measure(sizes, scores, stopping.rows, stopping.dispersion)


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
    lines = _lines(grower, best)
    curve = _pruning_curve(grower, best, lines, stop)
    terms = best.with_terms(lines)
    costs = recorder, grower.n_evaluated, recorder.elapsed
    return JobResult(GrownSum(terms, curve, stopping.dispersion, is_contradicted, *costs))
