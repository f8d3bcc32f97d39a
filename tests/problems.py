"""Hand-made problems and strategies, for tests below the level of the estimators."""

import copy

import numpy as np
from hypothesis import strategies as st

from skdssgp._data.table import Table
from skdssgp._evolution.evolver import EvolutionParams, Evolver
from skdssgp._evolution.primitives import PrimitiveSet
from skdssgp._evolution.strategy_runner import run_strategy
from skdssgp._evolution.workspace import Workspace
from skdssgp._glm.design import Candidates, DesignMatrix
from skdssgp._glm.losses.regression import SquaredError
from skdssgp._glm.penalty import TermTraits
from skdssgp._glm.rows import Rows
from skdssgp._model.features import Column, Naming, NumericFeature
from skdssgp._model.operators import LIMIT
from skdssgp._training.parallel.stopping import StopToken
from skdssgp._training.preprocessing.problem import Problem
from skdssgp.subsets import SubsetStrategy, Visit

seeds = st.integers(0, 2**32 - 1)
EXPONENTS = [-1e9, -31, -8.5, -3, -2, -1.5, -1, -0.01, 0, 0.3, 0.5, 1, 1.5, 2, 3, 8, 8.5, 31, 50]
EDGES = [0.0, -0.0, 1.0, -1.0, 2.5, 1e-9, -1e-9, 1.1e-9, 9e-10, 1e-200, 1e30, -1e38, 1e300]


def problem_of(X, positive=None, weights=None):
    features = tuple(NumericFeature(k, 0.0, -LIMIT, LIMIT, 0.0, 1.0) for k in range(X.shape[1]))
    table = Table(X, tuple(Column(f"x{k}") for k in range(X.shape[1])), Naming.NONE)
    y = X[:, 0] > 0 if positive is None else positive
    return Problem(table, features, features, y, y, weights)


def rows_of(loss, y, weights=None, offsets=None):
    n = len(y)
    targets, fixed = loss.standardised(y, np.zeros(n) if offsets is None else offsets)
    weights = np.ones(n) if weights is None else weights
    return Rows(loss, np.arange(n), targets, fixed, np.float32(weights), np.ones(n, np.float32))


def mixed_outputs(rng, n_terms, n_rows):
    """Outputs of all densities, of which some rest at another value than zero."""
    acts = rng.random((n_terms, n_rows)) < rng.choice([0.05, 0.2, 0.4, 1], (n_terms, 1))
    acts[np.arange(n_terms), rng.integers(n_rows, size=n_terms)] = True
    values = 3 + rng.normal(size=(n_terms, n_rows)) + rng.normal(size=n_rows)
    return np.float32(acts * values + rng.choice([0, 0, 1.5], (n_terms, 1)))


def plain_candidates(outputs):
    return Candidates.of(range(len(outputs)), outputs, [TermTraits(1, 1.0)] * len(outputs))


def design_of(outputs):
    rows = rows_of(SquaredError(0, 1), np.zeros(outputs.shape[1]))
    return DesignMatrix.of_intercept(rows).extended(plain_candidates(outputs))


def loaded(X):
    workspace = Workspace(problem_of(X))
    workspace.load(0, [len(X)], np.arange(len(X)), np.ones(len(X)), np.ones(len(X)))
    return workspace


class Scripted(SubsetStrategy):
    def __init__(self, script):
        self.script = script

    def visits(self, y, rng):
        for visit in self.script:  # noqa: UP028, since the generator is sent outcomes
            yield visit


def evolved(problem, script, seed=0, seeds=(), probabilities=None, **settings):
    """An evolver after a list of visits or a strategy's, and the last outcome of each batch."""
    rng, search = np.random.default_rng(seed), EvolutionParams(**settings)
    evolver = Evolver(
        search, PrimitiveSet.for_problem(search.ops, problem, 0, rng), Workspace(problem), rng
    )
    if probabilities is not None:
        evolver.add_to(np.float32(probabilities))
    evolver.populate(seeds)
    strategy = Scripted(script) if isinstance(script, list) else script
    visits = run_strategy(evolver, strategy, problem, lambda _: 0, rng, StopToken())
    return evolver, [copy.deepcopy(visit.outcome) for visit in visits]


class Endless(SubsetStrategy):
    def visits(self, y, rng):
        while True:
            yield Visit(np.arange(len(y)), n_subsets=2**30)
