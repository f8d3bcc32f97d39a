"""The fitness measures against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from sklearn.metrics import roc_auc_score

from skdssgp._evolution.evolver import EvolutionParams, Evolver
from skdssgp._evolution.primitives import PrimitiveSet
from skdssgp._evolution.workspace import Workspace
from skdssgp._model.operators import N_REGISTERS, Instruction, Op, squash
from skdssgp._model.program import Program
from skdssgp._parallel.stopping import StopToken
from skdssgp.subsets import Visit
from tests import reference
from tests.problems import evolved, problem_of, seeds


@pytest.mark.parametrize("fitness", ["sse", "error", "wmw"])
def test_fitness_matches_its_definition(fitness):
    rng = np.random.default_rng(0)
    X = rng.integers(-3, 4, (200, 2)).astype(float)
    positive = X[:, 0] + rng.normal(size=200) > 0.5
    program = Program.of([Instruction(Op.ADD, 0, N_REGISTERS)])
    still = {"p_crossover": 0, "p_mutation": 0, "p_swap": 0, "size": 4, "fitness": fitness}
    evolver, (outcome,) = evolved(
        problem_of(X, positive), [Visit(np.arange(200))], seeds=[program] * 4, **still
    )
    expected = {
        "sse": np.sum((2 * positive - 1 - squash(X[:, 0])) ** 2),
        "error": np.sum((X[:, 0] > 0) != positive),
        "wmw": 1 - roc_auc_score(positive, X[:, 0]),
    }
    assert evolver.population.loss[0] == pytest.approx(expected[fitness], rel=1e-5)
    np.testing.assert_array_equal(outcome.wrong, (X[:, 0] > 0) != positive)


def test_rows_past_the_error_limit_count_as_wrong():
    X = np.ones((200, 1))
    positive = ~np.isin(np.arange(200), [10, 20, 30])
    program = Program.of([Instruction(Op.ADD, 0, N_REGISTERS)])
    still = {"p_crossover": 0, "p_mutation": 0, "p_swap": 0, "size": 4, "seeds": [program] * 4}
    losses = [
        evolved(problem_of(X, positive), [Visit(np.arange(200), error_limit=limit)], **still)[
            0
        ].population.loss[0]
        for limit in (1, 3)
    ]
    assert losses == [2 + 179, 3]


@given(seeds)
def test_the_gain_fitness_matches_its_definition(seed):
    rng = np.random.default_rng(seed)
    X, g = rng.normal(1, 1, (300, 2)), rng.normal(size=(2, 150))
    program = Program.of(
        [Instruction(Op.ADD, 0, N_REGISTERS), Instruction(Op.MUL, 0, N_REGISTERS + 1)]
    )
    params = EvolutionParams(
        fitness="gain", size=4, p_crossover=0, p_mutation=0, p_swap=0, length_penalty=0.3
    )
    evolver = Evolver(params, PrimitiveSet(params.ops, 2), Workspace(problem_of(X)), rng)
    evolver.populate([program] * 4)
    evolver.maximise_gain(np.arange(300).reshape(2, 150), g, 2, StopToken())
    last = g[1] - g[1].mean()  # the second visit is to the second block
    expected = 2 * reference.newton_gain([X[150:].prod(axis=1)], last, last**2) / (1 + 0.3 * 2)
    assert -evolver.population.loss[0] == pytest.approx(expected, rel=2e-3, abs=1e-6)
