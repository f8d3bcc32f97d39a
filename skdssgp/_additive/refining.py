"""The last stage of a large table's pruning path: the pruned model, refined on all the rows."""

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
from .averaging import PRUNING_ROWS, PruningPath
from .grower import SharedStart
from .params import WORKING_SIZE, TrainerParams
from .refinement.formula import WeightedTerms
from .refinement.limits import Limits
from .refinement.refiner import Refiner


class Refined(NamedTuple):
    """A pruning path, its features, and the number of rows of a table that was read again."""

    front: PruningPath
    features: tuple[Feature, ...]
    n_rows: int | None = None


def _limits(formula: WeightedTerms, params: TrainerParams, n_given: int) -> Limits:
    """Return what is left for new terms. Without rounds, none may be added."""
    searched = formula.programs[n_given:]
    size = sum(term_size(program, formula.features) for program in searched)
    # A stored model's features are limited. In the columns' own units each may have two forms,
    # and a new term adds up to two.
    n_features = 2 * len(set().union(*(program.inputs for program in formula.programs)))
    n_terms = (MAX_FEATURES - n_features) // 2
    if params.constraints.max_terms is not None:
        n_terms = min(n_terms, params.max_terms - len(searched))
    if params.max_rounds == 0:
        n_terms = 0
    return Limits(params.size_limit - size, n_terms, params.ops, params.constraints)


def refined(
    context: FitContext, params: TrainerParams, start: SharedStart, front: PruningPath
) -> Refined:
    """Return the pruning path with its last stage refitted; if that adds terms, as a new stage."""
    output = start.output
    stop = context.pool.stop
    loss = params.loss
    problem = context.pool.data.whole_problem(output)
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
    has_new_terms = len(new.programs) > len(old.programs)
    figures = Figures(front.losses[-1] * refiner.gain.loss, front.errors[-1] * refiner.gain.error)
    if not context.whole and len(problem.y) <= MAX_ROWS:
        on_rows = new.on(problem.as_predicted())
        weights, losses = checked(new.programs, new.weights[None], on_rows, loss=loss, stop=stop)
        new = new._replace(weights=weights[0])
        # The path never shows less than the loss on the training rows.
        figures = figures._replace(loss=max(figures.loss, loss.unscaled_loss(float(losses[0]))))
    if validation := context.pool.data.validation_problem(output.model_features):
        rows = sampled_rows(validation, loss, SAMPLE_SIZE, context.rng)
        after = Figures.of(new.scores(validation, rows), rows)
        if has_new_terms and after.loss > Figures.of(old.scores(validation, rows), rows).loss:
            return unchanged
        figures = Figures(loss.unscaled_loss(after.loss), after.error)
    kept = slice(None if has_new_terms else -1)
    front = PruningPath(
        new.programs,
        [*front.weights[kept], new.weights],
        [*front.losses[kept], figures.loss],
        [*front.errors[kept], figures.error],
    )
    n_rows = context.data.table.n_represented if has_all_rows and context.whole else None
    return Refined(front, new.features, n_rows)
