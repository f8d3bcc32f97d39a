"""One run under the log loss: a linear program, to which the evolver's best members are added."""

from collections.abc import Sequence

import numpy as np
from sklearn.base import clone

from .._evolution.evolver import Evolver
from .._evolution.primitives import PrimitiveSet
from .._evolution.strategy_runner import run_strategy
from .._evolution.workspace import Workspace
from .._history.metrics import SAMPLE_SIZE
from .._history.recorder import HistoryRecorder
from .._model.operators import N_REGISTERS
from .._model.program import Program
from .._parallel.progress import JobResult
from .._parallel.stopping import StopToken
from .._preprocessing.problem import Problem
from .._preprocessing.thresholds import candidate_thresholds
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats
from .early_stopping import EarlyStopping
from .logistic import Candidates, LogisticModel
from .params import CascadeParams
from .rows import LoadedRows
from .run import Layer, record, run_result
from .terms import OVERHEAD, input_term

# Rows on which a first layer's terms are chosen. If its loss on them is small, they hold too few
# errors to learn from, and it gets more.
_N_ROWS, _SMALL_LOSS = 10_000, 500.0
_N_CUTS = 32
# A round's tournaments for each member of the population, its candidates, and the most that join.
_ROUND_LENGTH, _N_CANDIDATES, _N_ADDED = 10, 24, 4
# Inputs in a dense linear model, and candidates for a sparse one.
_MAX_LINEAR = 200


def linear_model(rows: LoadedRows, may_be_dense: bool) -> LogisticModel:
    """Return a plain regression on a few inputs or a ridge regression on all: the likelier."""
    inputs = [input_term(N_REGISTERS + k) for k in range(rows.workspace.n_inputs)]
    sparse = LogisticModel(rows)
    for first in range(0, len(inputs), _MAX_LINEAR):
        sparse.extend(Candidates.of(inputs[first : first + _MAX_LINEAR]), _MAX_LINEAR)
    if not (may_be_dense and 0 < len(inputs) <= _MAX_LINEAR):
        return sparse
    dense = LogisticModel(rows, input_ridge=10.0)
    dense.add(inputs, tune_ridge=True)
    if sparse.description_length() <= dense.description_length():
        return sparse
    dense.prune()
    return dense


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
    model = linear_model(LoadedRows(problem, layers, large if layers else _N_ROWS, rng), not layers)
    if model.loss < _SMALL_LOSS and not layers and min(large, len(problem.y)) > _N_ROWS:
        model = LogisticModel.refitted(LoadedRows(problem, layers, large, rng), model.snapshot())
    if carried := [term for term in earlier if term not in model.terms]:
        model.add(carried)
        model.prune()
    return model


def _candidates(evolver: Evolver, rows: LoadedRows) -> Candidates:
    """Return the evolver's best members."""
    members = evolver.best_members(rows.workspace, len(rows), _N_CANDIDATES)
    code, starts = evolver.population.code[members], evolver.population.starts[members]
    sizes = code.shape[1] - starts + OVERHEAD
    return Candidates(code, starts, sizes, lambda k: evolver.program(members[k]).rounded())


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
    stopping = EarlyStopping(LoadedRows(validation, layers, len(model.rows), rng), current)
    primitives = PrimitiveSet.with_layers(evolution.ops, cuts, len(layers))
    evolver = Evolver(evolution, primitives, Workspace(training, layers), rng)
    evolver.populate(model=current.genes)
    n_tournaments, strategy = _ROUND_LENGTH * evolution.size, clone(params.strategy)
    for visit in run_strategy(evolver, strategy, training, lambda _: n_tournaments, rng, stop):
        if model.extend(_candidates(evolver, model.rows), _N_ADDED):
            current = model.snapshot()
        stopping.update(current)
        record(recorder, visit, evolver.row_evaluations, stopping.loss)
        stop.report(stopping.loss)
        if stopping.has_stalled:
            break
        evolver.populate(model=current.genes)

    best = stopping.best
    del model, stopping  # their rows make room for the next
    rows = LoadedRows(everything, layers, _large_sample_size(everything), rng)
    refitted = LogisticModel.refitted(rows, best).snapshot()
    champion = refitted.program
    result = run_result(seed, rows.metrics(refitted.genes), champion, recorder, evolver, training)
    return JobResult(Layer(champion, best.program, [champion]), result)
