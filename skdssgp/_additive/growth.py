"""Growing one member of the ensemble until its validation rows stop it."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._glm.pruning import Curve
from .._glm.rows import Rows
from .._model.state import LastPopulation
from .._training.history.metrics import SAMPLE_SIZE
from .._training.history.recorder import HistoryRecorder
from .._training.parallel.progress import JobResult
from .._training.parallel.stopping import StopToken
from .._training.preprocessing.problem import Problem, TrainingSet
from .._training.working_set import MAX_LOSS_RATIO, sampled_rows
from .._utils.floats import TINY
from .._utils.typing import Floats, Floats32
from .curve import pruning_curve
from .grower import Grower, SharedStart
from .params import TrainerParams
from .splits import Split
from .sums import WeightedSum

# The first rounds find the large effects, which show on any working set.
_FIRST_ROUNDS = 3


class Layer(NamedTuple):
    """The best model at the end of a layer, its summed validation ``loss``, and what it took.

    Only a cascade has more than one.
    """

    best: WeightedSum
    loss: float
    recorder: HistoryRecorder
    row_evaluations: int
    fit_time: float


class EnsembleMember(NamedTuple):
    """A grown weighted sum, and what its validation rows showed."""

    split: Split
    model: WeightedSum
    # The linear model, which the search must beat.
    linear: WeightedSum
    # The summed validation losses of that and of a constant, and the dispersion of those rows.
    linear_loss: float
    constant_loss: float
    dispersion: float
    # The model is made of the first ``n_kept`` layers.
    layers: Sequence[Layer]
    n_kept: int
    # The validation losses along the model's pruning path.
    curve: Curve
    # The instructions that the size of its search allows.
    budget: int
    # The share of its gain on held-out training rows that it retains on the user's validation
    # rows. It is 1 unless that share is clearly less.
    retained: float
    population: Callable[[], LastPopulation] | None

    @property
    def loss(self) -> float:
        """The summed validation loss of the last layer that is kept."""
        return self.layers[self.n_kept - 1].loss


def _add_rounds(
    grower: Grower, rounds: Iterator[int], recorder: HistoryRecorder, stop: StopToken
) -> bool:
    """Add terms until the validation loss stops falling. Return False if all growth is over."""
    params = grower.params
    stopping = grower.stopping
    next_draw = 2
    is_larger = False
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
        if loss > MAX_LOSS_RATIO * stopping.mean_loss:
            next_draw = n_done
        grower.proposer.record(recorder, grower.glm, params.loss.unscaled_loss(loss))
        stop.report(params.loss.unscaled_loss(stopping.mean_loss))
        if stop.expired:
            break
        may_grow = round_ >= _FIRST_ROUNDS or stopping.has_stalled
        is_larger = may_grow and grower.enlarge_search()
        if stopping.has_stalled:
            return True
    return False


def _grow(grower: Grower, recorder: HistoryRecorder, stop: StopToken) -> tuple[list[Layer], int]:
    """Grow a member, and widen its search when it stalls. Return its layers and the number kept."""
    stopping = grower.stopping
    proposer = grower.proposer
    rounds = iter(range(1, grower.params.max_rounds + 1))
    layers = list[Layer]()
    loss_to_beat = np.inf
    while True:
        may_go_on = _add_rounds(grower, rounds, recorder, stop)
        del layers[proposer.layer :]
        n_evaluated = proposer.row_evaluations - sum(layer.row_evaluations for layer in layers)
        layer = Layer(
            best=stopping.best,
            loss=stopping.least_loss,
            recorder=recorder,
            row_evaluations=n_evaluated,
            fit_time=recorder.elapsed,
        )
        layers.append(layer)
        # Less than a unit of log-likelihood is no evidence, and a further search would see the
        # same errors.
        if not stopping.least_loss < loss_to_beat - stopping.dispersion:
            return layers, max(len(layers) - 1, 1)
        loss_to_beat = stopping.least_loss
        if not (may_go_on and grower.widen_search()):
            return layers, len(layers)
        if proposer.layer == len(layers):
            recorder = HistoryRecorder()


def _relative_gain(rows: Rows, baseline: Floats, scores: Floats32) -> tuple[float, float]:
    """Return the share of a constant's loss that some scores save, and its standard error."""
    constant = rows.losses(rows.shifted(baseline))
    gains = constant - rows.losses(scores)
    total = rows.total(constant) + TINY
    return rows.total(gains) / total, rows.standard_error(gains) / total


def _retained(grower: Grower, held_out: Problem, start: SharedStart) -> float:
    """Return `EnsembleMember.retained`: the best gain on the user's rows, over the last here."""
    model = grower.current
    validation = grower.validation
    rows = sampled_rows(held_out, grower.params.loss, SAMPLE_SIZE, grower.rng)
    gain, error = _relative_gain(rows, start.baseline, model.scores(held_out, rows))
    given_gain, given_error = _relative_gain(
        validation.rows, start.baseline, validation.scores(model)
    )
    least = gain - 2 * error
    if least <= 0 or given_gain + 3 * given_error >= least:
        return 1.0
    return (1 - grower.stopping.unexplained) / least


def grow_member(
    start: SharedStart, params: TrainerParams, split: Split, data: TrainingSet, stop: StopToken
) -> JobResult[EnsembleMember]:
    """Return the member that early stopping chooses on one fold, or on the user's rows."""
    recorder = HistoryRecorder()
    rng = np.random.default_rng([split.seed, split.fold])
    rows = split.rows(data.whole_problem(start.output), params)
    given = data.validation_problem(start.output.model_features)
    grower = Grower(
        rows, validation=given or rows.held_out, params=params, start=start, rng=rng, stop=stop
    )
    stopping = grower.stopping
    grower.add_dominant_terms()
    grower.proposer.record(recorder, grower.glm, params.loss.unscaled_loss(stopping.mean_loss))
    if params.starts_linear:
        grower.linear = stopping.best
    layers, n_kept = _grow(grower, recorder, stop)
    retained = _retained(grower, rows.held_out, start) if given else 1.0
    best = layers[n_kept - 1].best._replace(variables=grower.rules.variables)
    if grower.working_sets.is_sampling and not stop.expired:
        # The latest terms may have spoilt rows outside the working set. A new one has those rows.
        grower.draw_rows(best)
        grower.glm.refit()
        best = grower.current
    linear = best
    if params.max_rounds:
        linear = grower.linear._replace(variables=best.variables)
        best = grower.towards_linear(grower.with_heavy_tails(best))
    member = EnsembleMember(
        split=split,
        model=best,
        linear=linear,
        linear_loss=grower.validation_loss(grower.validation.scores(linear)),
        constant_loss=stopping.constant_loss * stopping.rows.total_weight,
        layers=layers,
        n_kept=n_kept,
        curve=pruning_curve(grower, best, stop),
        dispersion=stopping.dispersion,
        budget=params.grown_budget(grower.growth),
        retained=retained,
        population=grower.proposer.population(),
    )
    return JobResult(member)
