"""The linear start, the selection of terms, and terms that read earlier ones."""

import numpy as np
import pytest
from hypothesis import given
from sklearn.linear_model import LogisticRegression

from skdssgp._additive.dss.layers import LayerInputs
from skdssgp._additive.dss.linear import linear_sum
from skdssgp._additive.dss.params import SumParams
from skdssgp._additive.dss.proposals import Proposals
from skdssgp._additive.dss.resuming import as_terms
from skdssgp._additive.dss.rows import LoadedRows, likelihood_rows
from skdssgp._additive.dss.selection import TermSelector
from skdssgp._additive.dss.sums import Sum
from skdssgp._evolution.evolver import EvolutionParams
from skdssgp._evolution.members import Members
from skdssgp._evolution.primitives import PrimitiveSet
from skdssgp._evolution.workspace import Workspace, stack
from skdssgp._glm.losses.log_loss import LogLoss
from skdssgp._model.constraints import UNCONSTRAINED
from skdssgp._model.operators import N_REGISTERS, Instruction, Op
from skdssgp._model.program import Program
from skdssgp._model.state import ChainState
from skdssgp.subsets import HierarchicalDSS
from tests import reference
from tests.helpers import curved, linear
from tests.problems import problem_of, seeds

PARAMS = SumParams(
    LogLoss(), EvolutionParams(), HierarchicalDSS(), False, 1, 1, False, False, 3, UNCONSTRAINED
)
OPS = Op.ADD, Op.SUB, Op.MUL, Op.GATE_ABOVE, Op.HINGE_BELOW, Op.ABOVE


def loaded_problem(X, y):
    problem, rng = problem_of(X, y), np.random.default_rng(0)
    rows = likelihood_rows(problem, LogLoss(), len(X), rng)
    return LoadedRows(Workspace(problem), rows), problem.features, rng


def test_many_weak_columns_give_ridge_logistic_regression():
    X = (rng := np.random.default_rng(0)).normal(size=(500, 20))
    y = X.sum(axis=1) / 3 + rng.logistic(size=500) > 0
    X = X * np.resize([1, 10, 0.1], 20) + 3
    loaded, features, rng = loaded_problem(X, y)
    model = linear_sum(loaded, features, PARAMS, rng)
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    peer = LogisticRegression(C=1 / model.input_ridge).fit(scaled, y)
    np.testing.assert_allclose(
        loaded.scores(model)[0, :500], peer.decision_function(scaled), atol=0.03
    )
    # The evidence's ridge is about the number of weights over their squared size.
    assert model.input_ridge == pytest.approx(20 / np.square(peer.coef_).sum(), rel=0.2)


def test_a_few_strong_columns_give_a_model_of_those_alone():
    X, y = linear(500, 20)
    loaded, features, rng = loaded_problem(X, y > 0)
    assert set(linear_sum(loaded, features, PARAMS, rng).terms) == {*map(Program.of_input, (0, 1))}


def test_only_terms_that_pay_and_are_finite_join():
    X, y = curved()
    X[:, 4] = 1e30 * np.sign(X[:, 4])
    loaded, features, rng = loaded_problem(X, y)
    selector = TermSelector(loaded, Sum([], np.zeros((1, 1)), 1.0), 1.0, features, PARAMS, rng)
    products = [
        Program.of(
            [Instruction(Op.ADD, 0, N_REGISTERS + a), Instruction(Op.MUL, 0, N_REGISTERS + b)]
        )
        for a, b in [(4, 4), (0, 3), (0, 1), (1, 0)]
    ]
    members = Members(*stack(products), np.zeros(4), PrimitiveSet(OPS, 5))
    selector.select(Proposals(members, LayerInputs([np.zeros(1)] * 5)), 4, 1.0)
    (term,) = selector.current.terms
    assert term in products[2:]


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


def test_a_warm_start_finds_the_terms_in_a_sum_that_was_stored_as_one_program():
    x, y = N_REGISTERS, N_REGISTERS + 1
    code = [(Op.LOAD, 0, 0, 0.5), (Op.ADD_SCALED, 0, x, 2.0)]
    code += [(Op.LOAD, 1), (Op.ADD, 1, x), (Op.MUL, 1, y), (Op.ADD_SCALED, 0, 1, 3.0)]
    code += [(Op.LOAD, 1), (Op.ABOVE, 1, y, 0.5), (Op.ADD_SCALED, 0, 1, -1.0)]
    program, features = Program.of(Instruction(*i) for i in code), problem_of(np.eye(2)).features
    (start,) = as_terms([ChainState(1, features, (program,), (), 0, 0.0)])
    assert [term.instructions for term in start.programs] == [
        (Instruction(Op.ADD, 0, x), Instruction(Op.MUL, 0, y)),
        (Instruction(Op.ABOVE, 0, y, 0.5),),
    ]
