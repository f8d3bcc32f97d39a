"""Runs, votes and layers."""

import numpy as np
import pytest

from skdssgp import CascadeGPClassifier, DSSGPClassifier, metrics
from skdssgp.subsets import BalancedBlockDSS
from tests.helpers import linear, mixed, paper_kinds, quick, single_kinds


@single_kinds
def test_runs_differ_and_the_best_is_kept(kind):
    X, y = linear(noise=1)
    model = quick(kind, n_runs=5, calibrate=False).fit(X, y)
    runs = model.runs_
    history = model.history_
    courses = {
        tuple(
            history[name][history["run"] == run].tobytes() for name in ("loss", "row_evaluations")
        )
        for run in range(5)
    }
    assert len(set(runs["seed"])) == len(courses) == 5
    (kept,) = np.flatnonzero(runs["kept"])
    predicted = model.predict(X)
    assert (
        runs["training_error"][kept]
        == runs["training_error"].min()
        == pytest.approx(np.mean(predicted != y))
    )
    assert runs["detection_rate"][kept] == pytest.approx(
        metrics.detection_rate(y, predicted), abs=0.03
    )
    assert runs["n_instructions"][kept] == model.n_instructions_


def test_an_early_perfect_program_is_the_one_returned():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    for seed in range(5):
        model = DSSGPClassifier(
            subset_size=1,
            population_size=8,
            n_runs=1,
            calibrate=False,
            scale=False,
            random_state=seed,
        )
        model.fit(X, X[:, 0] > 0)
        assert model.history_["loss"][-1] == 0
        assert model.score(X, X[:, 0] > 0) == 1


@paper_kinds
@pytest.mark.parametrize("partition_rows", [False, True])
def test_runs_can_vote(kind, partition_rows):
    model = quick(kind, n_runs=3, combine="vote", partition_rows=partition_rows, fitness="sse").fit(
        *mixed(1500)
    )
    assert model.score(*mixed(seed=1)) > 0.85
    weights = [weight for weight in model._state.model.functions[0].weights if weight]
    assert weights == [1 / 3] * 3


@pytest.mark.parametrize("fitness", ["log_loss", "sse"])
def test_a_cascade_beats_its_first_layer(fitness):
    X = np.random.default_rng(0).normal(size=(3000, 8))
    y = np.sin(2 * X[:, 0]) + X[:, 1:].clip(0).sum(axis=1) > 2.8
    model, gains = (
        CascadeGPClassifier(strategy=BalancedBlockDSS(), max_blocks=2, fitness=fitness),
        [],
    )
    for seed in range(4):
        scores = [
            model.set_params(n_layers=n, random_state=seed).fit(X, y).score(X, y) for n in (1, 12)
        ]
        gains.append(scores[1] - scores[0])
    assert np.mean(gains) > 0.02
