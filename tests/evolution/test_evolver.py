"""The compiled code against plain references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from skdssgp._boosting.extension import ROOT, TermExtender
from skdssgp._boosting.working_set import WorkingSet
from skdssgp._data import Table
from skdssgp._dss.run import signed_targets
from skdssgp._evolution.evolver import EvolutionParams, Evolver
from skdssgp._evolution.primitives import PrimitiveSet
from skdssgp._evolution.workspace import Workspace, stack
from skdssgp._kernels.genes import decode
from skdssgp._model.features import Column, NumericFeature
from skdssgp._model.model import DecisionFunction
from skdssgp._model.operators import LIMIT, N_REGISTERS, Instruction, Op, squash
from skdssgp._model.program import Program
from skdssgp._parallel.stopping import StopToken
from skdssgp._prediction.predictor import PackedFunction
from skdssgp._preprocessing.problem import Problem
from skdssgp.subsets import SubsetStrategy, Visit
from tests import reference

seeds = st.integers(0, 2**32 - 1)
EDGES = [0.0, -0.0, 1.0, -1.0, 2.5, 1e-9, -1e-9, 1.1e-9, 9e-10, 1e-200, 1e30, -1e38, 1e300]


def problem_of(X, positive=None):
    features = tuple(NumericFeature(k, 0.0, -LIMIT, LIMIT, 0.0, 1.0) for k in range(X.shape[1]))
    table = Table(X, tuple(Column(f"x{k}") for k in range(X.shape[1])), False)
    return Problem(table, features, features, X[:, 0] > 0 if positive is None else positive, None)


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


def evolved(problem, script, seed=0, seeds=(), **settings):
    """An evolver after some visits, and their outcomes."""
    rng, search = np.random.default_rng(seed), EvolutionParams(**settings)
    evolver = Evolver(search, PrimitiveSet(search.ops, problem, 0, rng), Workspace(problem), rng)
    evolver.populate(seeds)
    batches = evolver.follow(
        Scripted(script), problem.positive, signed_targets(problem), rng, StopToken()
    )
    return evolver, [outcome for batch in batches for outcome in batch.outcomes]


@given(seeds, st.integers(0, 12), st.integers(1, 150))
def test_search_interpreter_matches_the_reference(seed, length, n_rows):
    rng = np.random.default_rng(seed)
    # Powers of two keep float32 close to exact, so that no comparison falls the other way.
    X = rng.choice([-2, -1, -0.5, 0, 0.5, 1, 4], (n_rows, 3))
    instructions = [
        i._replace(constant=round(i.constant * 4) / 4)
        for i in reference.random_instructions(rng, length, 3)
    ]
    outputs = loaded(X).outputs(*stack([Program(tuple(instructions))]), n_rows)
    np.testing.assert_allclose(
        outputs[0], reference.run(instructions, X.T, n_rows), rtol=1e-4, atol=1e-5
    )


@given(seeds, st.integers(0, 60), st.sampled_from("CF"), st.sampled_from([np.float32, np.float64]))
def test_prediction_equals_the_reference(seed, length, order, dtype):
    rng = np.random.default_rng(seed)
    X = np.array(
        rng.choice([*EDGES[:-1], np.nan, *rng.normal(size=9)], (70, 3)), dtype, order=order
    )
    problem = problem_of(X)
    function = DecisionFunction(
        problem.features, (Program.of(reference.random_instructions(rng, length, 3)),), (1.0,)
    )
    np.testing.assert_array_equal(
        PackedFunction(function).raw(problem.table), reference.score(function, X)
    )


@pytest.mark.parametrize("op", Op)
def test_every_operator_stays_finite_at_its_edges(op):
    X = np.array([[a, b] for a in EDGES for b in EDGES])
    problem = problem_of(X)
    program = Program.of(
        [Instruction(Op.ADD, 0, N_REGISTERS), Instruction(op, 0, N_REGISTERS + 1, 1.0)]
    )
    function = DecisionFunction(problem.features, (program,), (1.0,))
    scores = PackedFunction(function).raw(problem.table)
    assert np.isfinite(scores).all()
    np.testing.assert_array_equal(scores, reference.score(function, X))


def test_division_by_zero_leaves_the_register():
    problem = problem_of(np.array([[3.0, 0.0], [3.0, 2.0]]))
    program = Program.of(
        [Instruction(Op.ADD, 0, N_REGISTERS), Instruction(Op.DIV, 0, N_REGISTERS + 1)]
    )
    assert PackedFunction(DecisionFunction(problem.features, (program,), (1.0,))).raw(
        problem.table
    ).tolist() == [3, 1.5]


def test_equation_9():
    X = np.array([[-800], [-3], [0], [1e-12], [np.log(3)], [800]])
    problem, program = problem_of(X), Program.of([Instruction(Op.ADD, 0, N_REGISTERS)])
    squashed = PackedFunction(
        DecisionFunction(problem.features, (program,), (1.0,), vote=True)
    ).raw(problem.table)
    assert squashed[4] == pytest.approx(0.5)  # 2 / (1 + 1/3) - 1
    np.testing.assert_allclose(squashed, np.tanh(X[:, 0] / 2), rtol=1e-14)


@given(seeds)
def test_removing_introns_changes_no_output(seed):
    X = np.random.default_rng(seed).normal(size=(64, 4))
    evolver, _ = evolved(
        problem_of(X), [Visit(np.arange(64), n_subsets=5)], seed, size=8, ops=tuple(Op)[1:]
    )
    genes, lengths, code, starts, _ = (part[:8] for part in evolver.population)
    whole = np.array([np.roll(own, -length) for own, length in zip(genes, lengths, strict=True)])
    space = loaded(X)
    np.testing.assert_array_equal(
        space.outputs(code, starts, 64), space.outputs(whole, genes.shape[1] - lengths, 64)
    )
    for own, length, start in zip(genes, lengths, starts, strict=True):
        assert len(decode(own[:length])) == genes.shape[1] - start


def test_programs_follow_table_2():
    X = np.random.default_rng(0).normal(size=(64, 4))
    evolver, _ = evolved(problem_of(X), [Visit(np.arange(64))], size=2000)
    genes, lengths = evolver.population.genes[:2000], evolver.population.lengths[:2000]
    assert set(lengths) == set(range(8, 257, 8))
    used = genes[np.arange(256) < lengths[:, None]]
    is_load, reads_register = (used >> 3) & 31 == Op.LOAD, (used >> 16) & 0xFFFF < N_REGISTERS
    np.testing.assert_allclose(
        [is_load.mean(), reads_register.mean()], [1 / 11, 2 / 11], atol=0.005
    )
    assert evolver.run["tournaments"] == 6


def test_the_working_page_size_cycles_on_a_plateau():
    problem, sizes = problem_of(np.ones((10, 1)), np.arange(10) < 5), []
    still = {"p_crossover": 0, "p_mutation": 0, "p_swap": 0, "size": 4}
    for n_subsets in 2, 4, 5, 7, 9:  # just past 10, 20, 30, 40 and 50 tournaments
        script = [Visit(np.arange(10), n_subsets=n_subsets)]
        evolver, _ = evolved(
            problem, script, seeds=[Program.of([Instruction(Op.LOAD, 0, 0, 1)])] * 4, **still
        )
        sizes.append(evolver.run["working_page"])
    assert sizes == [1, 2, 4, 8, 1]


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


@pytest.mark.parametrize("sampling", ["mix", "power"])
def test_sampling_frequencies_follow_their_weights(sampling):
    """Ages and difficulties are tracked here in plain Python, to give each draw's chances."""
    n_rows, n_draws = 100, 3000
    positive = np.arange(n_rows) >= 10  # the program says "positive", so ten rows are hard
    program = Program.of([Instruction(Op.LOAD, 0, 0, 1)])
    rule = {
        "subset_size": 5,
        "sampling": sampling,
        "difficulty_weight": 0.7,
        "exponents": (1.0, 1.5),
    }
    script = [Visit(np.arange(n_rows), **rule)] + [Visit(None, **rule)] * (n_draws - 1)
    still = {"p_crossover": 0, "p_mutation": 0, "p_swap": 0, "size": 4, "seeds": [program] * 4}
    _, outcomes = evolved(problem_of(np.ones((n_rows, 1)), positive), script, **still)
    age, difficulty, expected = np.ones(n_rows), np.ones(n_rows), np.zeros(n_rows)
    for outcome in outcomes:
        if sampling == "mix":
            weights = 0.7 * difficulty / difficulty.sum() + 0.3 * age / age.sum()
        else:
            weights = difficulty + age**1.5
        expected += 5 * weights / weights.sum()
        age += 1
        age[outcome.subset] = 1
        for row in outcome.subset:
            difficulty[row] = (1 if sampling == "mix" else difficulty[row]) + 4 * (row < 10)
        difficulty += ~positive  # the champion's own pass over the block
    drawn = np.bincount(np.concatenate([outcome.subset for outcome in outcomes]), minlength=n_rows)
    assert drawn[:10].mean() > 2 * drawn[10:].mean()
    assert (np.abs(drawn - expected) < 4.5 * np.sqrt(expected)).all()


@given(seeds)
def test_the_bred_gate_is_the_best_one(seed):
    rng = np.random.default_rng(seed)
    problem = problem_of(rng.integers(6, size=(128, 3)).astype(float), np.arange(128) < 50)
    ops = (Op.ABOVE, Op.BELOW, Op.GATE_ABOVE, Op.GATE_BELOW)
    rows = WorkingSet(problem, np.arange(128), np.ones(128))
    h, g = rng.random(128), rng.normal(size=128)
    g -= h * g.sum() / h.sum()
    extender = TermExtender(rows, PrimitiveSet(ops, problem, 0, rng), ops)
    ((child, gain),) = extender.extend([ROOT], [False], np.arange(128), g, h, 0.0, 1).items()

    def gain_of(f):
        return (g @ f) ** 2 / (h @ f - (h @ f) ** 2 / h.sum())

    best = max(gain_of(column > cut) for column in problem.table.matrix.T for cut in range(5))
    assert gain == pytest.approx(best, rel=1e-3)
    assert gain_of(rows.outputs([child])[0]) == pytest.approx(best, rel=1e-3)
