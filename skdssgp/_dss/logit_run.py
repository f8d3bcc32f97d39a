"""One run under the log loss: a linear program, to which the evolver's best members are added."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.base import clone

from .._evolution.evolver import Evolver
from .._evolution.primitives import PrimitiveSet
from .._evolution.strategy_runner import run_strategy
from .._evolution.workspace import Workspace
from .._glm.stopping import EarlyStopping
from .._history.metrics import SAMPLE_SIZE
from .._history.recorder import HistoryRecorder
from .._model.program import Program
from .._parallel.progress import JobResult
from .._parallel.stopping import StopToken
from .._preprocessing.problem import Problem
from .._preprocessing.thresholds import candidate_thresholds
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats
from .logistic import LogisticModel, Snapshot
from .params import CascadeParams
from .rows import LoadedRows
from .run import Layer, record, run_result
from .terms import OVERHEAD

# Rows on which a first layer's terms are chosen. If its loss on them is small, they hold too few
# errors to learn from, and it gets more.
_N_ROWS, _SMALL_LOSS = 10_000, 500.0
_N_CUTS = 32
# A round's tournaments for each member of the population, its candidates, and the most that join.
_ROUND_LENGTH, _N_CANDIDATES, _N_ADDED = 10, 24, 4
_PATIENCE = 3


def thresholds(problem: Problem, rng: np.random.Generator) -> list[Floats]:
    """Return each feature's thresholds, which all runs share."""
    return candidate_thresholds(problem.take(problem.sample(_N_ROWS, rng).rows), rng, _N_CUTS)


def _large_sample_size(problem: Problem) -> int:
    return min(max(rows_in_budget(len(problem.features), 1 / 16), _N_ROWS), SAMPLE_SIZE)


def _first_model(
    problem: Problem,
    layers: Sequence[Program],
    earlier: Sequence[Program],
    rng: np.random.Generator,
) -> LogisticModel:
    """Return the linear model with those ``earlier`` terms that pay, on the rows that it needs."""
    large = _large_sample_size(problem)
    loaded = LoadedRows(problem, layers, large if layers else _N_ROWS, rng)
    model = LogisticModel.linear(loaded, not layers, rng)
    if model.glm.loss < _SMALL_LOSS and not layers and min(large, len(problem.y)) > _N_ROWS:
        model = LogisticModel(LoadedRows(problem, layers, large, rng), model.snapshot(), rng)
    if carried := [term for term in earlier if term not in model.glm.terms]:
        # They join all at once, since some pay only beside others.
        first = model.snapshot()
        terms, weights = [*first.terms, *carried], [*first.weights, *[0.0] * len(carried)]
        model = LogisticModel(model.loaded, replace(first, terms=terms, weights=weights), rng)
        model.offer([])
    return model


def _offer_best_members(evolver: Evolver, model: LogisticModel) -> bool:
    """Offer the model the evolver's best members, and return whether its terms changed."""
    members = evolver.best_members(model.loaded.workspace, len(model.loaded.rows), _N_CANDIDATES)
    code, starts = evolver.population.code[members], evolver.population.starts[members]
    sizes = code.shape[1] - starts + OVERHEAD
    return model.offer_genes(
        code, starts, sizes, lambda k: evolver.program(members[k]).rounded(), _N_ADDED
    )


def evolve_logit(
    training: Problem,
    validation: Problem,
    everything: Problem,
    params: CascadeParams,
    layers: Sequence[Program],
    earlier: Sequence[Program],
    cuts: Sequence[Floats],
    seed: int,
    stop: StopToken,
) -> JobResult[Layer]:
    """Return a program that lowers the log loss of the sum of the ``layers``.

    It starts from a linear model and ``earlier`` terms, and gains terms in rounds until the loss on
    the validation rows stops falling. Its weights are then refitted on ``everything``.
    """
    recorder, rng, evolution = HistoryRecorder(), np.random.default_rng(seed), params.evolution
    model = _first_model(training, layers, earlier, rng)
    current = model.snapshot()
    held_out = LoadedRows(validation, layers, len(model.loaded.rows), rng)
    # A run's program stands alone, so a later one must win by a standard error.
    stopping = EarlyStopping[Snapshot](held_out.rows, model.loaded.rows.baseline, -1, _PATIENCE)
    stopping.update(current, logits := held_out.logits(current.genes))
    stopping.postpone()
    primitives = PrimitiveSet.with_layers(evolution.ops, cuts, len(layers))
    evolver = Evolver(evolution, primitives, Workspace(training, layers), rng)
    evolver.populate(model=current.genes)
    n_tournaments, strategy = _ROUND_LENGTH * evolution.size, clone(params.strategy)
    for visit in run_strategy(evolver, strategy, training, lambda _: n_tournaments, rng, stop):
        if _offer_best_members(evolver, model):
            current = model.snapshot()
            logits = held_out.logits(current.genes)
        stopping.update(current, logits)
        record(recorder, visit, evolver.row_evaluations, stopping.mean_loss)
        stop.report(stopping.mean_loss)
        if stopping.has_stalled:
            break
        evolver.populate(model=current.genes)

    best = stopping.best
    del model, stopping  # their rows make room for the next
    rows = LoadedRows(everything, layers, _large_sample_size(everything), rng)
    refitted = LogisticModel(rows, best, rng).snapshot()
    # In a large table most held-out rows are new to the refit too, and may show that it did harm.
    before, after = (held_out.rows.losses(held_out.logits(m.genes)) for m in (best, refitted))
    if held_out.rows.total(after - before) > 2 * held_out.rows.standard_error(after - before):
        refitted = best
    champion = refitted.program
    result = run_result(seed, rows.metrics(refitted.genes), champion, recorder, evolver, training)
    return JobResult(Layer(champion, best.program, [champion]), result)
