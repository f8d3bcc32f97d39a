"""Warm starts."""

import pickle

import numpy as np
import pytest
from sklearn.metrics import log_loss

from skdssgp import BoostedGPClassifier, CascadeGPClassifier, export, load, save
from skdssgp._model.operators import Op
from tests.helpers import (
    curved,
    every_kind,
    linear,
    mixed,
    paper_kinds,
    quick,
)


@paper_kinds
@pytest.mark.parametrize("fitness", ["log_loss", "sse"])
@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
def test_a_warm_start_loses_no_progress(kind, fitness, tmp_path):
    X, y = curved(3000)
    model = quick(kind, warm_start=True, n_runs=1, fitness=fitness).fit(X, y)
    score = model.score(X, y)
    save(model, tmp_path / "model.json")
    copies = pickle.loads(pickle.dumps(model)), load(tmp_path / "model.json")
    for own in model, *copies:
        own.set_params(max_blocks=1, max_subsets=1, population_size=4).fit(X, y)
        assert own.score(X, y) >= score - 0.005
        np.testing.assert_array_equal(own.decision_function(X), model.decision_function(X))
    assert model.set_params(warm_start=False).fit(X, y).score(X, y) < score - 0.02


def test_a_warm_start_adds_layers():
    X, y = mixed()
    model = quick(CascadeGPClassifier, n_layers=2, warm_start=True, fitness="sse").fit(X, y)
    layers = model._state.warm_starts[0].programs
    model.set_params(n_layers=4).fit(X, y)
    assert model.runs_["layer"].tolist() == [*range(len(layers), 4)]
    assert model._state.warm_starts[0].programs[: len(layers)] == layers


def test_a_warm_start_goes_on_boosting():
    X = np.random.default_rng(0).normal(size=(3000, 4))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] * (X[:, 3] > 0) > 0
    model, losses = BoostedGPClassifier(max_rounds=1, warm_start=True, random_state=0), []
    for _ in range(3):
        model = pickle.loads(pickle.dumps(model.fit(X, y)))
        losses.append(log_loss(y, model.predict_proba(X)))
    # The third fit must keep what the second has found.
    assert max(losses[1:]) < 0.9 * losses[0]


@every_kind
def test_a_warm_start_takes_new_rows_but_not_new_columns(kind):
    X, y = mixed()
    known = X.income.notna() & (X.colour != "red")
    model = quick(kind, warm_start=True).fit(X[known].assign(member=True), y[known])
    assert model.fit(X, y).score(*mixed(seed=1)) > 0.8
    with pytest.raises(ValueError, match="missing:\n- age"):
        model.fit(X.drop(columns="age"), y)
    with pytest.raises(ValueError, match="'age' has changed"):
        model.fit(X.assign(age=np.where(X.age > 40, "old", "young")), y)


@every_kind
def test_a_warm_start_obeys_a_new_function_set(kind):
    X, y = linear()
    model = quick(kind, function_set=["compare", "mul", "sub"], warm_start=True).fit(X, y)
    (function,) = model.set_params(function_set=["real"]).fit(X, y)._state.model.functions
    evolved = [p for p in function.programs if kind is BoostedGPClassifier or not p.is_input]
    assert {i.op for p in evolved for i in p.instructions} <= {Op.LOAD, Op.ADD_SCALED}
    assert model.score(X, y) > 0.85


@paper_kinds
@pytest.mark.parametrize("scale", [False, True])
def test_a_warm_start_obeys_a_change_of_scale(kind, scale):
    X, y = linear()
    model = quick(kind, scale=not scale, warm_start=True).fit(X, y)
    assert ("clipped" in export.to_text(model.set_params(scale=scale).fit(X, y))) == scale


@every_kind
def test_a_warm_start_imputes_from_the_new_rows(kind):
    X, y = linear(1001, 2)
    model = quick(kind, warm_start=True).fit(X, y).fit(X + 50, y)
    fills = {f.column: f.fill for f in model._state.model.functions[0].features}
    np.testing.assert_allclose([fills[0], fills[1]], np.median(X + 50, axis=0), atol=0.06)


def test_a_cascade_does_not_keep_the_old_rows_best_layer():
    X, y = linear(noise=0)
    model = quick(CascadeGPClassifier, n_layers=2, warm_start=True).fit(X, y)
    X, y = linear(noise=1, seed=1)
    assert model.set_params(n_layers=4).fit(X[:, ::-1], y).score(X[:, ::-1], y) > 0.75


@paper_kinds
@pytest.mark.parametrize("order", [1, -1])
def test_a_warm_start_obeys_a_new_fitness(kind, order):
    model = quick(kind, warm_start=True)
    for fitness in ["sse", "log_loss"][::order]:
        model.set_params(fitness=fitness).fit(*linear())
    X, y = linear(seed=1)
    assert log_loss(y, model.predict_proba(X)) < 0.25
