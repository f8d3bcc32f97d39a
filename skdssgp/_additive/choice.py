"""Choosing the members that the model is averaged from, and the layers of each."""

from collections.abc import Callable, Sequence

from .growth import EnsembleMember
from .params import TrainerParams
from .splits import Split
from .sums import WeightedSum

# Given a split, this returns the user's scorer on its validation rows, as a loss of weighted sums.
SumScorer = Callable[[Split], Callable[[WeightedSum], float]]
Run = Sequence[EnsembleMember]

# The classes are all but separated if the linear model leaves less than this share of the loss. The
# search then needs to gain only the same share of what is left.
_SEPARATED_SHARE = 0.25


def _at_best_layer(member: EnsembleMember, scorer: SumScorer) -> tuple[EnsembleMember, float]:
    """Return a member as it was at the layer that the scorer likes best, and its loss there."""
    loss_of = scorer(member.split)
    losses = [loss_of(layer.best) for layer in member.layers]
    best = losses.index(min(losses))
    return member._replace(model=member.layers[best].best, n_kept=best + 1), losses[best]


def _size(run: Run) -> int:
    return sum(member.model.size for member in run)


def _beats_linear(members: Sequence[EnsembleMember]) -> bool:
    """Return whether the search has gained on the linear model, on the validation rows.

    It must gain a unit of log-likelihood for each member, unless there is not that much to gain.
    """
    linear = sum(member.linear_loss / member.dispersion for member in members)
    gain = linear - sum(member.loss / member.dispersion for member in members)
    constant = sum(member.constant_loss / member.dispersion for member in members)
    is_separated = linear < _SEPARATED_SHARE * constant and constant > 2 * len(members)
    return gain > len(members) or (is_separated and gain > _SEPARATED_SHARE * linear)


def kept_members(runs: Sequence[Run]) -> list[EnsembleMember]:
    """Return the members that have kept a layer."""
    return [member for run in runs for member in run if member.n_kept]


def chosen_runs(
    runs: Sequence[Run], params: TrainerParams, scorer: SumScorer | None
) -> Sequence[Run]:
    """Return the runs with the terms that the model should take. Those that lost keep no layer.

    A user's ``scorer`` judges in place of the validation loss, and is not overruled.
    """
    if scorer:
        scored = [[_at_best_layer(member, scorer) for member in run] for run in runs]
        runs = [[member for member, _ in run] for run in scored]
        losses = [sum(loss for _, loss in run) / len(run) for run in scored]
    else:
        losses = [sum(member.loss for member in run) / len(run) for run in runs]
    if not params.averages_runs:
        best = min(range(len(runs)), key=lambda k: (losses[k], _size(runs[k])))
        runs = [
            run if k == best else [member._replace(n_kept=0) for member in run]
            for k, run in enumerate(runs)
        ]
    if scorer or not params.max_rounds or _beats_linear(kept_members(runs)):
        return runs
    return [[member._replace(model=member.linear) for member in run] for run in runs]
