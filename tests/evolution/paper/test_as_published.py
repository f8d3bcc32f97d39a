"""The paper's algorithm on request, the evolver's parameters, and the last population."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from skdssgp import (
    BalancedBlockGPClassifier,
    CascadeGPClassifier,
    DSSGPClassifier,
    LinearGP,
    load,
    save,
)
from skdssgp._kernels.layout import AGE
from skdssgp._model.operators import squash
from skdssgp.subsets import Visit
from tests import reference
from tests.helpers import curved, linear, mixed, paper_kinds, quick
from tests.problems import evolved, problem_of

RATES = {
    "n_registers": 3,
    "page_size": 3,
    "max_pages": 5,
    "p_crossover": 0.1,
    "p_mutation": 0.2,
    "p_swap": 0.6,
}


def outputs_of(model, X):
    """The output of each member of the last population, on unscaled columns."""
    return np.array(
        [reference.run(p.instructions, X.T, len(X)) for p in model._state.population.programs]
    )


@paper_kinds
def test_as_published_is_an_ordinary_estimator(kind, tmp_path):
    X, y = linear(300)
    model = kind.as_published(max_blocks=5, random_state=0, evolver__max_pages=4)
    table_2 = {
        "n_registers": 8,
        "page_size": 8,
        "p_crossover": 0.9,
        "p_mutation": 0.5,
        "p_swap": 0.9,
    }
    assert model.evolver.get_params() == table_2 | {"max_pages": 4}
    assert (model.n_runs, model.scale, model.calibrate, model.fitness) == (1, False, False, "sse")
    search = GridSearchCV(clone(model), {"evolver__n_registers": [2, 8]}, cv=2).fit(X, y)
    save(best := search.best_estimator_, tmp_path / "model.json")
    again = load(tmp_path / "model.json")
    np.testing.assert_equal(again.population_, best.population_)
    np.testing.assert_array_equal(again.fit(X, y).decision_function(X), best.decision_function(X))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
def test_the_published_result_is_the_last_populations_best_on_all_rows(seed):
    # Subsets this small lose good programs, which an archive would have kept.
    X, y = curved(3000)
    model = DSSGPClassifier.as_published(
        subset_size=2, max_blocks=30, population_size=20, random_state=seed
    )
    errors = np.mean((outputs_of(model.fit(X, y), X) > 0) != y, axis=1)
    assert 1 - model.score(X, y) == pytest.approx(errors.min())


def test_the_published_search_runs_every_member_and_makes_every_visit():
    model = DSSGPClassifier.as_published(max_blocks=129, max_subsets=1, random_state=0).fit(
        *linear(100)
    )
    # A visit has six tournaments of four on 50 rows, and runs its best on the block and the probe.
    assert model.runs_["row_evaluations"].item() == 129 * (6 * 4 * 50 + 2 * 100)


@pytest.mark.parametrize(("as_published", "share"), [(True, 1 - 1 / np.e), (False, 1)])
def test_the_published_draws_are_independent(as_published, share):
    problem, visit = (
        problem_of(np.ones((1024, 1)), np.arange(1024) < 500),
        Visit(np.arange(1024), subset_size=1023),
    )
    _, (outcome,) = evolved(problem, [visit], as_published=as_published)
    assert len(set(outcome.subset)) / 1024 == pytest.approx(
        share, abs=0.3 * (1 - share) + 0.2 * (share == 1)
    )
    assert (len(set(outcome.subset)) < 700) == as_published


@pytest.mark.parametrize(("as_published", "step"), [(True, 6), (False, 1)])
def test_the_published_ages_count_tournaments(as_published, step):
    problem = problem_of(np.ones((64, 1)), np.arange(64) < 30)
    visit = Visit(np.arange(64), n_subsets=3, subset_size=4)
    evolver, _ = evolved(problem, [visit], as_published=as_published)
    ages = evolver.workspace.memory[AGE : AGE + 64]
    assert set(ages) == {1 + step * n_unseen for n_unseen in range(4)}


def test_balanced_blocks_take_their_patience_from_n_iter_no_change():
    short, long = (
        BalancedBlockGPClassifier.as_published(n_iter_no_change=n, random_state=0)
        .fit(*linear())
        .history_["step"][-1]
        for n in (1, None)
    )
    assert short + 14 <= long


@pytest.mark.parametrize("fitness", ["log_loss", "sse", "wmw", "error"])
def test_each_rate_takes_effect_under_every_fitness(fitness):
    X, y = curved(300)
    model = DSSGPClassifier(fitness=fitness, n_runs=1, max_blocks=2, random_state=0)
    evolvers = [None, LinearGP(), *(LinearGP(**{name: value}) for name, value in RATES.items())]
    populations = [model.set_params(evolver=each).fit(X, y)._state.population for each in evolvers]
    assert populations[0] == populations[1] and len(set(populations)) == 1 + len(RATES)


@paper_kinds
@pytest.mark.parametrize("fitness", ["log_loss", "sse"])
def test_a_warm_start_takes_a_smaller_evolver(kind, fitness):
    X, y = linear()
    model = quick(kind, fitness=fitness, warm_start=True, evolver=LinearGP(n_registers=8)).fit(X, y)
    model.set_params(evolver=LinearGP(n_registers=1, page_size=1, max_pages=3)).fit(X, y)
    assert model.score(X, y) > 0.85
    if kind is not CascadeGPClassifier:
        assert all(len(p) <= 3 and p.registers == [0] for p in model._state.population.programs)


@pytest.mark.parametrize(
    ("evolver", "message"),
    [
        ("paper", "instance of LinearGP"),
        (LinearGP(n_registers=9), "n_registers must be"),
        (LinearGP(page_size=0), "page_size must be"),
        (LinearGP(max_pages=2.0), "max_pages must be"),
        (LinearGP(page_size=9), "at most 256 instructions"),
        (LinearGP(p_swap=1.5), "p_swap must be"),
    ],
)
def test_a_bad_evolver_is_named(evolver, message):
    with pytest.raises(ValueError, match=message):
        DSSGPClassifier.as_published(evolver=evolver).fit(*linear(50))


def test_the_population_has_each_members_text_fitness_and_size():
    X, y = linear(400)
    model = DSSGPClassifier.as_published(
        max_blocks=10, function_set=["add", "sub", "mul"], random_state=0
    )
    population, outputs = pd.DataFrame(model.fit(X, y).population_), outputs_of(model, X)
    assert len(population) == 125 and population.fitness.is_monotonic_increasing
    np.testing.assert_allclose(
        population.fitness, np.mean((2 * y - 1 - squash(outputs)) ** 2, axis=1), atol=0.01
    )
    assert population.n_instructions.tolist() == [*map(len, model._state.population.programs)]
    for text, expected in zip(population.text, outputs, strict=True):
        names = {f"x{k}": X[:, k] for k in range(5)}
        *parts, result = text.split("; ")
        exec("\n".join(parts), names)
        np.testing.assert_allclose(
            eval(result, names) + 0 * expected, expected, rtol=1e-6, atol=1e-6
        )


@paper_kinds
@pytest.mark.parametrize("fitness", ["log_loss", "sse"])
def test_every_fit_has_a_population(kind, fitness):
    population = pd.DataFrame(
        quick(kind, fitness=fitness, population_size=30).fit(*mixed(400, 3)).population_
    )
    assert (
        len(population) == 30
        and population.text.str.contains("age|income|colour|size|member|layer_").any()
    )
