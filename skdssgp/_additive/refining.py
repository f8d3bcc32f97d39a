"""The last stage of a large table's front: the pruned mean, refined on all the rows."""

from typing import NamedTuple

from .._glm.pruning import Figures
from .._model.features import Feature
from .._model.size import term_size
from .._training.checking import MAX_ROWS, checked
from .._training.context import FitContext
from .._training.history.metrics import SAMPLE_SIZE
from .._training.preprocessing.preprocessor import MAX_FEATURES
from .._training.working_set import POOL_SIZE, sampled_rows
from .._utils.floats import TINY
from .averaging import PRUNING_ROWS, Front
from .grower import Start
from .params import PRICE, WORKING_SIZE, SumParams
from .refinement.formula import WeightedTerms
from .refinement.limits import Limits
from .refinement.refiner import Refiner


class Refined(NamedTuple):
    """A front, the features that it reads, and the rows of a table that was read again."""

    front: Front
    features: tuple[Feature, ...]
    n_rows: int | None = None


def _limits(formula: WeightedTerms, params: SumParams, n_given: int) -> Limits:
    """Return what is left for new terms. Without rounds, none may be added."""
    searched = formula.programs[n_given:]
    size = sum(term_size(program, formula.features) for program in searched)
    # A stored model's features are limited. In the columns' own units each may have two forms,
    # and a new term adds up to two.
    n_features = 2 * len(set().union(*(program.inputs for program in formula.programs)))
    n_terms = (MAX_FEATURES - n_features) // 2
    if params.constraints.max_terms is not None:
        n_terms = min(n_terms, params.max_terms - len(searched))
    n_terms *= params.max_rounds > 0
    return Limits(params.size_limit - size, n_terms, params.ops, params.constraints, PRICE)


def refined(context: FitContext, params: SumParams, start: Start, front: Front) -> Refined:
    """Return the front with its last stage refitted or, if that gains terms, with one more."""
    output = start.output
    stop = context.pool.stop
    loss = params.loss
    problem = context.pool.data.whole_problem(output)
    n_rows = context.data.table.n_represented
    unchanged = Refined(front, output.model_features)
    # The search has seen every row that matters, if that is all of them or all the hard ones.
    is_solved = params.is_solved(front.losses[-1] / (front.losses[0] + TINY))
    has_seen_all = len(problem.y) <= (POOL_SIZE if is_solved else WORKING_SIZE)
    if (has_seen_all and not context.whole) or stop.expired:
        return unchanged
    old = WeightedTerms(output.model_features, front.programs, front.weights[-1])
    refiner = Refiner(context, problem, old, _limits(old, params, len(start.given)))
    cuts = {v.source: v.cuts for v in start.variables.variables if isinstance(v.source, int)}
    # Pruning has then seen the harder half of the rows, and the others would move no weight much.
    is_small = len(problem.y) <= 2 * PRUNING_ROWS and not context.whole
    if not refiner.choose_effects(cuts) and is_small:
        return unchanged
    has_all_rows = refiner.use_all_rows()
    new = refiner.result()
    figures = Figures(front.losses[-1] * refiner.gain.loss, front.errors[-1] * refiner.gain.error)
    if not context.whole and len(problem.y) <= MAX_ROWS:
        on_rows = new.on(problem.as_predicted())
        (unbiased,), (least,) = checked(new.programs, new.weights[None], on_rows, loss, stop)
        new = new._replace(weights=unbiased)
        figures = figures._replace(loss=max(figures.loss, loss.unscaled_loss(float(least))))
    if validation := context.pool.data.validation_problem(output.model_features):
        rows = sampled_rows(validation, loss, SAMPLE_SIZE, context.rng)
        before, after = (Figures.of(each.scores(validation, rows), rows) for each in (old, new))
        if after.loss > before.loss and len(new.programs) > len(old.programs):
            return unchanged
        figures = Figures(loss.unscaled_loss(after.loss), after.error)
    kept = slice(None if len(new.programs) > len(old.programs) else -1)
    weights = [*front.weights[kept], new.weights]
    losses = [*front.losses[kept], figures.loss]
    front = Front(new.programs, weights, losses, [*front.errors[kept], figures.error])
    return Refined(front, new.features, n_rows if has_all_rows and context.whole else None)
