"""Which of the grown sums the model is made of, and how much of each."""

from collections.abc import Callable, Sequence

from .growth import GrownSum
from .params import SumParams
from .splits import Split
from .sums import WeightedSum

# Given a split, this returns the user's scorer on its validation rows, as a loss of sums.
SumScorer = Callable[[Split], Callable[[WeightedSum], float]]
Run = Sequence[GrownSum]

_GOOD_SHARE = 0.25


def _at_best_layer(grown: GrownSum, scorer: SumScorer) -> tuple[GrownSum, float]:
    """Return a sum as it was at the layer that the scorer likes best, and its loss there."""
    losses = [*map(scorer(grown.split), (layer.best for layer in grown.layers))]
    place = losses.index(min(losses))
    return grown._replace(terms=grown.layers[place].best, n_kept=place + 1), losses[place]


def _size(run: Run) -> int:
    return sum(grown.terms.size for grown in run)


def _justified(runs: Sequence[Run]) -> list[Run]:
    """Return the runs, or their linear models unless the search has gained on held-out rows.

    It must gain a unit of log-likelihood for each sum. Where classes are all but separated there
    is not that much to gain, and a good share of what is left will do.
    """
    sums = [grown for run in runs for grown in run if grown.n_kept]
    left = sum(grown.linear_loss / grown.dispersion for grown in sums)
    gain = left - sum(grown.loss / grown.dispersion for grown in sums)
    constant = sum(grown.constant_loss / grown.dispersion for grown in sums)
    is_separated = left < _GOOD_SHARE * constant and constant > 2 * len(sums)
    if gain > len(sums) or (is_separated and gain > _GOOD_SHARE * left):
        return [*runs]
    return [[grown._replace(terms=grown.linear) for grown in run] for run in runs]


def chosen_runs(runs: Sequence[Run], params: SumParams, scorer: SumScorer | None) -> list[Run]:
    """Return the runs with the terms that the model should take. Those that lost keep no layer.

    A user's ``scorer`` judges in place of the validation loss, and is not overruled.
    """
    if scorer:
        scored = [[_at_best_layer(grown, scorer) for grown in run] for run in runs]
        runs = [[grown for grown, _ in run] for run in scored]
        losses = [sum(loss for _, loss in run) / len(run) for run in scored]
    else:
        losses = [sum(grown.loss for grown in run) / len(run) for run in runs]
    if not params.averages_runs:
        best = min(range(len(runs)), key=lambda k: (losses[k], _size(runs[k])))
        runs = [
            run if k == best else [grown._replace(n_kept=0) for grown in run]
            for k, run in enumerate(runs)
        ]
    return _justified(runs) if params.max_rounds and not scorer else [*runs]
