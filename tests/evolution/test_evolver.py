"""Introns, variation and the sampling of subsets, against plain references."""

import numpy as np
import pytest
from hypothesis import given

from skdssgp._kernels.genes import decode
from skdssgp._model.operators import N_REGISTERS, Instruction, Op
from skdssgp._model.program import Program
from skdssgp.subsets import Visit
from tests.problems import evolved, loaded, problem_of, seeds


@given(seeds)
def test_removing_introns_changes_no_output(seed):
    X = np.random.default_rng(seed).normal(size=(64, 4))
    evolver, _ = evolved(
        problem_of(X), [Visit(np.arange(64), n_subsets=5)], seed, size=8, ops=tuple(Op)[1:]
    )
    genes, lengths, code, starts = (part[:8] for part in evolver.population[:4])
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
