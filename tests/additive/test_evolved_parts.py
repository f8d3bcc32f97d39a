"""The linear start, the first populations, and terms that read earlier ones."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from sklearn.linear_model import LogisticRegression

from skdssgp._additive.constraints.rules import TermRules
from skdssgp._additive.linear import linear_sum
from skdssgp._additive.params import TrainerParams
from skdssgp._additive.proposers.layers import LayerInputs
from skdssgp._additive.rows import LoadedRows
from skdssgp._additive.terms import line
from skdssgp._additive.variables import Variable, VariableSet
from skdssgp._evolution.evolver import EvolutionParams, Evolver
from skdssgp._evolution.primitives import PrimitiveSet
from skdssgp._evolution.workspace import Workspace, stack
from skdssgp._glm.losses.log_loss import LogLoss
from skdssgp._model.constraints import UNCONSTRAINED
from skdssgp._model.operators import N_REGISTERS, Op
from skdssgp._model.program import Program
from skdssgp._training.working_set import sampled_rows
from tests import reference
from tests.helpers import linear
from tests.problems import problem_of, seeds

OPS = Op.ADD, Op.SUB, Op.MUL, Op.GATE_ABOVE, Op.HINGE_BELOW, Op.ABOVE
PARAMS = TrainerParams(
    loss=LogLoss(), ops=OPS, budget=300, size_limit=300, max_rounds=1, patience=1
)


def linear_start(X, y):
    """The linear model, its ridge, and its scores."""
    problem, rng = problem_of(X, y), np.random.default_rng(0)
    loaded = LoadedRows(problem, sampled_rows(problem, LogLoss(), len(X), rng))
    variables = [Variable(k, np.zeros(1), (True,) * 5) for k in range(X.shape[1])]
    rules = TermRules(VariableSet(variables, OPS), problem, UNCONSTRAINED, [])
    model, ridge = linear_sum(loaded, rules, PARAMS, rng)
    return model, ridge, loaded.scores(model)[0, : len(X)]


def test_many_weak_columns_give_ridge_logistic_regression():
    X = (rng := np.random.default_rng(0)).normal(size=(500, 20))
    y = X.sum(axis=1) / 3 + rng.logistic(size=500) > 0
    X = X * np.resize([1, 10, 0.1], 20) + 3
    _, ridge, scores = linear_start(X, y)
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    peer = LogisticRegression(C=1 / ridge).fit(scaled, y)
    np.testing.assert_allclose(scores, peer.decision_function(scaled), atol=0.03)
    # The evidence's ridge is about the number of weights over their squared size.
    assert ridge == pytest.approx(20 / np.square(peer.coef_).sum(), rel=0.2)


def test_a_few_strong_columns_give_a_model_of_those_alone():
    X, y = linear(500, 20)
    assert set(linear_start(X, y > 0)[0].terms) == {line(0), line(1)}


@given(seeds)
def test_a_population_of_products_has_each_parent_times_one_factor(seed):
    rng = np.random.default_rng(seed)
    params = replace(EvolutionParams.for_terms(OPS, "log_loss", 20), p_constant=0, p_register=0)
    primitives = PrimitiveSet(OPS, 3, [np.zeros(1)] * 3).on_inputs(np.arange(3), np.arange(1))
    evolver = Evolver(params, primitives, Workspace(problem_of(np.eye(3))), rng)
    parents = [Program.of_input(k % 3) for k in range(20)]
    evolver.populate_with_products(parents)
    for m, parent in enumerate(parents):
        first, factor = evolver.program(m).instructions
        assert (first,) == parent.instructions
        # Only the first input is tame.
        assert factor.op is Op.GATE_ABOVE or factor[:3] == (Op.HINGE_BELOW, 0, N_REGISTERS)


@given(seeds)
def test_a_term_that_reads_earlier_ones_is_the_same_once_inlined(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3, 30))

    def drawn(n_inputs):
        n_registers = rng.integers(1, 5)
        return Program.of(reference.random_instructions(rng, 8, n_inputs, OPS, n_registers))

    terms = [term for term in (drawn(3) for _ in range(4)) if len(term)]
    inputs, program = LayerInputs([np.zeros(1)] * (3 + len(terms)), terms), drawn(3 + len(terms))
    outputs = [reference.run(term.instructions, X, 30) for term in terms]
    inlined = inputs.inlined(program)
    np.testing.assert_array_equal(
        reference.run(inlined.instructions, X, 30),
        reference.run(program.instructions, [*X, *outputs], 30),
    )
    (size,) = inputs.sizes(*stack([program]))
    assert size == len(program) + sum(
        len(terms[i.source - N_REGISTERS - 3])
        for i in program.instructions
        if i.source >= N_REGISTERS + 3
    )
