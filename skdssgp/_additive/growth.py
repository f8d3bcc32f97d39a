"""Growing one sum of terms until its held-out rows stop it."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._glm.pruning import Curve
from .._model.state import LastPopulation
from .._training.history.metrics import SAMPLE_SIZE
from .._training.history.recorder import HistoryRecorder
from .._training.parallel.progress import JobResult
from .._training.parallel.stopping import StopToken
from .._training.preprocessing.problem import Problem, TrainingSet
from .._training.working_set import SPOILT, sampled_rows
from .curve import pruning_curve, straight_lines
from .grower import Grower, Start
from .params import SumParams
from .splits import Split
from .sums import Sum

# The first rounds find the large effects, which show on any working set.
_FIRST_ROUNDS = 3


class Layer(NamedTuple):
    """The best sum at the end of a layer, its summed validation ``loss``, and what it took.

    Only a cascade has more than one.
    """

    best: Sum
    loss: float
    recorder: HistoryRecorder
    row_evaluations: int
    fit_time: float


class GrownSum(NamedTuple):
    """A sum, the ``curve`` of its validation losses as it is pruned, and how it was found.

    It began as ``first``, whose validation loss was ``first_loss``, and has kept ``n_kept`` of its
    ``layers``. ``dispersion`` is that of its validation rows, and ``budget`` the size that its
    working set allows. It ``is_contradicted`` if it did far worse on the user's validation rows
    than on those held out of the training rows.
    """

    split: Split
    terms: Sum
    first: Sum
    first_loss: float
    layers: Sequence[Layer]
    n_kept: int
    curve: Curve
    dispersion: float
    budget: int
    is_contradicted: bool
    population: Callable[[], LastPopulation] | None

    @property
    def loss(self) -> float:
        """The summed validation loss of the last layer that is kept."""
        return self.layers[self.n_kept - 1].loss


def _add_rounds(
    grower: Grower, rounds: Iterator[int], recorder: HistoryRecorder, stop: StopToken
) -> bool:
    """Add terms until the validation loss stops falling. Return False if all growth is over."""
    params, stopping = grower.params, grower.stopping
    next_draw, is_larger = 2, False
    for n_done, round_ in enumerate(rounds, start=1):
        if grower.is_exact:
            break
        if is_larger or (n_done >= next_draw and grower.working_sets.is_sampling):
            grower.draw_rows(grower.current)
            # Which rows are hard changes ever more slowly, and each draw costs a pass over all.
            next_draw = 2 * n_done + 1
        if not grower.add_terms(round_):
            return not stop.expired
        loss = grower.validate()
        # A loss that rose may mean that rows outside the working set have become hard.
        if loss > SPOILT * stopping.mean_loss:
            next_draw = n_done
        grower.proposer.record(recorder, grower.glm, params.loss.unscaled_loss(loss))
        stop.report(params.loss.unscaled_loss(stopping.mean_loss))
        if stop.expired:
            break
        may_grow = round_ >= _FIRST_ROUNDS or stopping.has_stalled
        is_larger = may_grow and grower.enlarge_working_set()
        if stopping.has_stalled:
            return True
    return False


def _grow(grower: Grower, recorder: HistoryRecorder, stop: StopToken) -> tuple[list[Layer], int]:
    """Grow a sum, and widen its search when it stalls. Return its layers, and how many are kept."""
    stopping, proposer = grower.stopping, grower.proposer
    rounds = iter(range(1, grower.params.max_rounds + 1))
    layers, loss_to_beat = list[Layer](), np.inf
    while True:
        may_go_on = _add_rounds(grower, rounds, recorder, stop)
        del layers[proposer.layer :]
        n_evaluated = proposer.row_evaluations - sum(layer.row_evaluations for layer in layers)
        layers.append(
            Layer(stopping.best, stopping.least_loss, recorder, n_evaluated, recorder.elapsed)
        )
        # Less than a unit of log-likelihood is no evidence, and a further search would see the
        # same errors.
        if not stopping.least_loss < loss_to_beat - stopping.dispersion:
            return layers, max(len(layers) - 1, 1)
        loss_to_beat = stopping.least_loss
        if not (may_go_on and grower.widen_search()):
            return layers, len(layers)
        if proposer.layer == len(layers):
            recorder = HistoryRecorder()


def _is_contradicted(grower: Grower, held_out: Problem, start: Start) -> bool:
    """Return whether the last sum clearly gains on its held-out rows, and none half so on X_val."""
    rows = sampled_rows(held_out, grower.params.loss, SAMPLE_SIZE, grower.rng)
    constant = rows.losses(rows.shifted(start.baseline))
    gains = constant - rows.losses(grower.current.scores(held_out, rows))
    least_gain = rows.total(gains) - 2 * rows.standard_error(gains)
    return least_gain > 2 * (1 - grower.stopping.unexplained) * rows.total(constant)


def grow_sum(
    start: Start, params: SumParams, split: Split, data: TrainingSet, stop: StopToken
) -> JobResult[GrownSum]:
    """Return the sum that early stopping chooses on one fold, or on the user's validation rows."""
    recorder = HistoryRecorder()
    rng = np.random.default_rng([split.seed, split.fold])
    rows = split.rows(data.whole_problem(start.output), params)
    given = data.validation_problem(start.output.model_features)
    grower = Grower(rows, given or rows.held_out, params, start, rng, stop)
    stopping = grower.stopping
    grower.add_dominant_terms()
    grower.proposer.record(recorder, grower.glm, params.loss.unscaled_loss(stopping.mean_loss))
    first, first_loss = stopping.best, stopping.least_loss
    layers, n_kept = _grow(grower, recorder, stop)
    is_contradicted = bool(given) and _is_contradicted(grower, rows.held_out, start)
    best = layers[n_kept - 1].best._replace(variables=grower.rules.variables)
    if grower.working_sets.is_sampling and not stop.expired:
        # The latest terms may have spoilt rows outside the working set. A new one has those rows.
        grower.draw_rows(best)
        grower.glm.refit()
        best = grower.current
    lines = straight_lines(grower, best)
    grown = GrownSum(
        split=split,
        terms=best.with_terms(lines),
        first=first,
        first_loss=first_loss,
        layers=layers,
        n_kept=n_kept,
        curve=pruning_curve(grower, best, lines, stop),
        dispersion=stopping.dispersion,
        budget=params.grown_budget(grower.growth),
        is_contradicted=is_contradicted,
        population=grower.proposer.population(),
    )
    return JobResult(grown)
