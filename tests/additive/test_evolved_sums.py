"""The default search: a linear model with evolved terms."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from skdssgp import (
    BoostedGPClassifier,
    CascadeGPClassifier,
    DSSGPClassifier,
    LinearGP,
    explain,
    export,
)
from tests.helpers import curved, linear, mixed, paper_kinds, quick


@paper_kinds
def test_the_defaults_beat_logistic_regression_on_curves_and_match_it_on_lines(kind):
    for make, bound in (curved, 0.45), (linear, 1.01):
        (X, y), (X_test, y_test) = make(2000), make(5000, seed=1)
        ours, peer = (
            log_loss(y_test, model.fit(X, y).predict_proba(X_test))
            for model in (kind(random_state=0), LogisticRegression())
        )
        assert ours < bound * peer


@paper_kinds
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_table_of_terms_is_the_model(kind, n_classes):
    X, y = mixed(600, n_classes)
    X["age"] = (X.age - 45).abs()
    model = quick(kind).fit(X, y)
    terms = pd.DataFrame(model.terms_)
    given = BoostedGPClassifier(terms=[*terms.text], max_rounds=0).fit(X, y)
    scores = model.intercept_ + given.transform(X) @ np.stack(terms.weight)
    expected = expit(np.c_[-scores, scores]) if n_classes == 2 else softmax(scores, axis=1)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-6)
    assert terms.n_instructions.sum() == model.n_instructions_
    values, base_values = explain.contributions(model, X)
    np.testing.assert_allclose(values.sum(axis=1) + base_values, scores, atol=1e-6)


@paper_kinds
def test_evolved_terms_are_marked(kind):
    X = (rng := np.random.default_rng(0)).normal(size=(2000, 3))
    y = 2 * X[:, 0] * X[:, 1] + 2 * X[:, 2] + rng.logistic(size=2000) > 0
    terms = pd.DataFrame(quick(kind, scale=False).fit(X, y).terms_)
    assert (terms.evolved == ~terms.text.str.fullmatch(r"x\d")).all()
    assert terms.evolved.any() and not terms.evolved.all()


def test_the_report_takes_a_sum_of_evolved_terms():
    X, y = curved(500)
    assert "x0" in export.to_html(quick(DSSGPClassifier).fit(X, y), X, y)


@paper_kinds
def test_many_classes_are_fitted_jointly(kind):
    def sectors(n_rows, seed):
        """One against the rest, no class is linear; under a softmax, all are."""
        X = (rng := np.random.default_rng(seed)).normal(size=(n_rows, 2))
        scores = 4 * np.outer(X[:, 0], range(5)) - 2 * (np.arange(5) - 2) ** 2 - 8 * X[:, :1]
        return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)

    (X, y), (X_test, y_test) = sectors(3000, 0), sectors(5000, 1)
    ours, peer = (
        log_loss(y_test, model.fit(X, y).predict_proba(X_test))
        for model in (quick(kind), LogisticRegression(C=100))
    )
    assert ours < 1.03 * peer


@paper_kinds
@pytest.mark.parametrize("max_terms", [1, 2, 6])
@pytest.mark.parametrize("combine", ["best", "vote"])
def test_max_terms_is_a_hard_limit_and_keeps_the_best(kind, max_terms, combine):
    model = quick(kind, max_terms=max_terms, combine=combine, n_runs=2).fit(*curved(1500))
    assert len(model.terms_["text"]) <= max_terms
    assert model.score(*curved(seed=1)) > (0.7 if max_terms == 1 else 0.85)


@paper_kinds
@pytest.mark.parametrize("n_rows", [2, 4, 6, 8])
def test_a_handful_of_rows_that_a_line_separates(kind, n_rows):
    X, y = np.arange(n_rows)[:, None], np.arange(n_rows) >= n_rows / 2
    assert kind(random_state=0).fit(X, y).score(X, y) == 1


@paper_kinds
def test_pruning_the_mean_loses_nothing_that_each_sum_had(kind):
    grid = np.indices((3, 2, 300)).reshape(3, -1)
    X = pd.DataFrame({"a": np.array([*"uvw"])[grid[0]], "b": np.array([*"uv"])[grid[1]]})
    y = (X.a == "u") == (X.b == "u")
    assert all(quick(kind, random_state=seed).fit(X, y).score(X, y) == 1 for seed in range(6))


def test_one_wild_cell_among_the_held_out_rows_does_not_stop_a_run():
    (X, y), (X_val, y_val) = curved(2000), curved(2000, seed=1)
    X_val[0, :2], y_val[0] = 300, False
    model = DSSGPClassifier(clip=False, random_state=0).fit(X, y, X_val=X_val, y_val=y_val)
    assert model.score(*curved(seed=2)) > 0.88


def test_evolved_terms_read_a_heavy_tail_only_through_conditions():
    X, y = curved(2000)
    X[:5, 0] = 1e4 * np.sign(X[:5, 0])
    model = DSSGPClassifier(clip=False, random_state=0).fit(X, y)
    probes = np.tile(X[5:205], (2, 1, 1))
    probes[:, :, 0] = [[1e5], [1e6]]
    near, far = (model.transform(rows)[:, model.terms_["evolved"]] for rows in probes)
    np.testing.assert_array_equal(near, far)
    assert model.score(*curved(seed=1)) > 0.85


@paper_kinds
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
def test_a_monotone_column_is_so_for_every_input(kind, direction):
    X, y = curved(1500)
    model = quick(kind, monotonic_cst=[direction, 0, direction, 0, 0]).fit(X, y)
    probes = 3 * np.random.default_rng(1).normal(size=(2000, 5))
    for step in [0.3, 0, 0, 0, 0], [0, 0, 0.3, 0, 0]:
        rises = model.decision_function(probes + step) - model.decision_function(probes)
        assert (direction * rises > -1e-9).all()
    assert (np.abs(rises).max() > 0.5) == (direction == 1)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"fitness": "sse", "max_terms": 3}, "max_terms needs the log loss"),
        ({"calibrate": False, "monotonic_cst": [1] * 5}, "monotonic_cst needs the log loss"),
        ({"fitness": "wmw", "n_iter_no_change": 3}, "n_iter_no_change needs the log loss"),
        ({"published_search": True}, "not the log loss"),
        ({"n_iter_no_change": 0}, "n_iter_no_change must be"),
        ({"max_terms": 0}, "max_terms must be"),
        ({"monotonic_cst": [1] * 5}, "multiclass"),
    ],
)
def test_a_parameter_that_could_not_take_effect_is_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        DSSGPClassifier(**parameters).fit(linear(90)[0], np.arange(90) % 3)


def test_a_whole_program_has_no_terms():
    model = quick(DSSGPClassifier, fitness="sse").fit(*linear(200))
    with pytest.raises(AttributeError, match="whole program"):
        _ = model.terms_
    with pytest.raises(TypeError, match="under the log loss"):
        explain.reasons(model, linear(5)[0])


@pytest.mark.parametrize("partition_rows", [False, True])
def test_a_vote_is_the_pruned_mean_of_all_the_runs(partition_rows):
    model = quick(DSSGPClassifier, n_runs=3, combine="vote", partition_rows=partition_rows)
    runs = model.fit(*curved(3000)).runs_
    assert runs["kept"].tolist() == [True] * 3 and model.score(*curved(seed=1)) > 0.88
    assert model.n_instructions_ < runs["n_instructions"].sum()


def test_a_cascade_stops_when_layers_no_longer_help():
    runs = pd.DataFrame(
        CascadeGPClassifier(n_layers=100, random_state=0).fit(*linear(noise=1)).runs_
    )
    assert runs.layer.tolist() == [*range(len(runs))] and 2 <= len(runs) <= 4
    assert runs.kept.tolist() == [True] * (len(runs) - 1) + [False]


def test_a_cascade_finds_terms_that_are_too_long_for_one_run():
    def products(n_rows, seed):
        X = (rng := np.random.default_rng(seed)).normal(size=(n_rows, 5))
        return X, 4 * X[:, 0] * X[:, 1] * (1 + X[:, 2]) + rng.logistic(size=n_rows) > 0

    (X, y), (X_test, y_test) = products(3000, 0), products(3000, 1)
    evolver = LinearGP(page_size=1, max_pages=2)
    single, cascade = (
        kind(evolver=evolver, random_state=0).fit(X, y)
        for kind in (DSSGPClassifier, CascadeGPClassifier)
    )
    assert max(map(len, single.terms_["columns"])) <= 2 < max(map(len, cascade.terms_["columns"]))
    assert cascade.score(X_test, y_test) > single.score(X_test, y_test) + 0.02


@pytest.mark.parametrize(("patience", "n_rounds"), [(None, 2), (1, 1), (7, 7)])
def test_a_run_stops_when_the_held_out_rows_gain_no_more(patience, n_rounds):
    model = DSSGPClassifier(n_runs=1, n_iter_no_change=patience, random_state=0)
    assert len(model.fit(*linear(5000, noise=1)).history_["step"]) == n_rounds


@pytest.mark.parametrize("n_columns", [150, 600])
def test_a_few_columns_are_found_among_many(n_columns):
    X, y = linear(2300, n_columns)
    models = [quick(DSSGPClassifier).set_params(random_state=seed) for seed in range(3)]
    for model in models:
        assert model.fit(X[:300, ::-1], y[:300]).score(X[300:, ::-1], y[300:]) > 0.9
    assert np.median([model.n_instructions_ for model in models]) < 5


def test_without_calibration_the_defaults_are_the_papers():
    X, y = curved()
    paper = {"fitness": "sse", "function_set": ("add", "sub", "mul", "div")}
    plain, explicit = (
        quick(DSSGPClassifier, calibrate=False, **own).fit(X, y) for own in ({}, paper)
    )
    assert plain._state.model == explicit._state.model


def test_a_class_of_next_to_no_weight_is_not_learnt_by_heart():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(1050, 2)), np.arange(1050) % 2
        model = DSSGPClassifier(n_runs=1, class_weight={0: 1e3, 1: 1e-4}, random_state=seed)
        with warnings.catch_warnings(action="ignore"):  # of a model that ranks by chance
            assert not model.fit(X[:50], y[:50]).predict(X[50:]).any()


@paper_kinds
def test_where_nothing_beats_the_linear_model_no_term_is_evolved(kind):
    fits = (kind(random_state=0).fit(*linear(1500, seed=seed, noise=1)) for seed in range(4))
    assert sum(model.terms_["evolved"].any() for model in fits) <= 1


def test_many_runs_are_no_worse_than_a_few():
    X, y = curved(1000)
    few = [quick(DSSGPClassifier, n_runs=2, random_state=seed).fit(X, y) for seed in range(5)]
    many = quick(DSSGPClassifier, n_runs=18).fit(X, y)
    X, y = curved(5000, seed=1)
    usual = np.mean([log_loss(y, own.predict_proba(X)) for own in few])
    assert log_loss(y, many.predict_proba(X)) < usual + 0.005
