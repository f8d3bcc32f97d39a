"""The fitness measures against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from skdssgp._evolution.evolver import EvolutionParams, Evolver
from skdssgp._evolution.primitives import PrimitiveSet
from skdssgp._evolution.workspace import Workspace
from skdssgp._kernels.layout import DIFFICULTY
from skdssgp._model.operators import N_REGISTERS, Instruction, Op, squash
from skdssgp._model.program import Program
from skdssgp._training.parallel.stopping import StopToken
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


def log_loss_fitness(X, positive, visit, sign=Op.ADD, seed=0):
    """The fitness of the second column as a term of a model whose logit is the first."""
    term = Program.of([Instruction(sign, 0, N_REGISTERS + 1)])
    still = {"p_crossover": 0, "p_mutation": 0, "p_swap": 0, "size": 4, "seeds": [term] * 4}
    evolver, (outcome,) = evolved(
        problem_of(X, positive),
        [visit],
        seed,
        probabilities=expit(X[:, 0]),
        fitness="log_loss",
        **still,
    )
    return evolver.population.loss[0], outcome


@given(seeds, st.sampled_from([None, 100]))
def test_the_log_loss_fitness_is_a_score_statistic(seed, subset_size):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 2))
    positive = X.sum(axis=1) + rng.logistic(size=300) > 0
    visit = Visit(np.arange(300), subset_size=subset_size)
    loss, outcome = log_loss_fitness(X, positive, visit, seed=seed)
    residuals, rows = positive - expit(X[:, 0]), outcome.subset
    difficulty = np.abs(residuals)
    weights = 1 / (0.7 * difficulty / difficulty.mean() + 0.3) if subset_size else 1
    g, f = (weights * residuals)[rows], X[rows, 1]
    shares = np.abs(g) / np.abs(g).sum()
    slope, variance = g @ (f - shares @ f), shares @ f**2 * 1.0001 - (shares @ f) ** 2
    assert loss == pytest.approx(-(slope**2) / variance, rel=1e-3, abs=1e-2)
    assert log_loss_fitness(X, positive, visit, Op.SUB, seed)[0] == pytest.approx(loss)
    np.testing.assert_allclose(outcome.difficulty, difficulty[rows], atol=1e-5)
    np.testing.assert_array_equal(outcome.wrong, (X[:, 0] > 0) != positive)


@given(seeds, st.integers(1, 3000))
def test_members_are_ranked_by_their_fitness_on_all_the_rows(seed, n_rows):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows + 10, 3))
    positive = np.arange(len(X)) % 2 == 0
    params = EvolutionParams.for_terms((Op.ADD, Op.MUL), "log_loss", 12)
    rows = Workspace(problem_of(X, positive))
    evolver = Evolver(params, PrimitiveSet(params.ops, 3), rows, rng)
    evolver.populate()
    rows.load(0, [len(X)], np.arange(len(X)), 2.0 * positive - 1, np.ones(len(X)))
    difficulty = rng.random(len(X))
    rows.store(DIFFICULTY, np.pad(difficulty, (0, -len(X) % 64)))
    members, shares = evolver.members(rows, len(X)), difficulty / difficulty.sum()
    for m in range(12):
        f = reference.run(members.program(m).instructions, X.T, len(X))
        slope = (difficulty * (2 * positive - 1)) @ (f - shares @ f)
        variance = shares @ f**2 * 1.0001 - (shares @ f) ** 2 + 1e-30
        length = members.code.shape[1] - members.starts[m]
        expected = slope**2 / variance / (1 + length)
        assert -members.losses[m] == pytest.approx(expected, rel=1e-2, abs=1e-2)
