"""What every estimator whose model is a sum of terms must do, whoever proposes the terms."""

import functools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn.base import is_regressor
from sklearn.metrics import log_loss, mean_squared_error

from skdssgp import (
    BalancedBlockGPClassifier,
    BoostedGPRegressor,
    ScorecardClassifier,
    load,
    save,
)
from skdssgp.subsets import HierarchicalDSS, RandomSubset, SubsetStrategy, Visit
from tests.helpers import QUICK, every_kind, mixed

KINDS = [*QUICK, BoostedGPRegressor]
every_sum = pytest.mark.parametrize("kind", KINDS)
with_strategy = pytest.mark.parametrize(
    "kind", [kind for kind in KINDS if kind is not BalancedBlockGPClassifier]
)


def make(kind, **parameters):
    return kind(**{"random_state": 0, **QUICK.get(kind, {"max_rounds": 5}), **parameters})


def noisy(kind, score, rng):
    """A target for this kind of estimator, whose mean or logit is the score."""
    noise = rng.logistic(size=len(score))
    return np.asarray(score + noise / 2 if kind is BoostedGPRegressor else score + noise > 0)


def table(kind, n_rows=2000, seed=0):
    """A score that rises with a but for a dip, falls with b, and has the product of c and d."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, (n_rows, 4)), columns=[*"abcd"])
    X["shop"] = rng.choice([*"xyz"], n_rows)
    score = 1.5 * X.a - 3 * X.a.between(0, 0.7) - X.b + 1.5 * X.c * X.d + 2 * (X.shop == "x")
    return X, noisy(kind, score, rng)


@functools.cache
def fitted(kind):
    return make(kind).fit(*table(kind))


def scores(model, X):
    return model.predict(X) if is_regressor(model) else model.decision_function(X)


def staged_scores(model, X):
    return [
        *(model.staged_predict(X) if is_regressor(model) else model.staged_decision_function(X))
    ]


def loss(model, raw, y):
    return mean_squared_error(y, raw) if is_regressor(model) else log_loss(y, expit(raw))


def front_losses(model):
    return model.front_["loss" if is_regressor(model) else "log_loss"]


@every_sum
def test_the_score_is_the_weighted_sum_of_the_transform(kind):
    model, (X, _) = fitted(kind), table(kind, 200, seed=1)
    weighted = model.intercept_ + model.transform(X) @ model.terms_["weight"]
    np.testing.assert_allclose(weighted, scores(model, X), atol=1e-9)
    assert len(model.get_feature_names_out()) == len(model.terms_["text"]) > 3


@every_sum
def test_the_front_describes_the_stages_on_new_rows(kind):
    model, (X, y) = fitted(kind), table(kind, 5000, seed=1)
    sizes, staged = model.front_["n_instructions"], staged_scores(model, X)
    assert sizes[0] == 0 and sizes[-1] == model.n_instructions_ and (np.diff(sizes) > 0).all()
    np.testing.assert_array_equal(staged[-1], scores(model, X))
    losses = [loss(model, raw, y) for raw in staged]
    assert front_losses(model)[[0, -1]] == pytest.approx([losses[0], losses[-1]], rel=0.2)


@every_kind
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_staged_methods_agree(kind, n_classes):
    X, y = mixed(600, n_classes)
    model = make(kind).fit(X, y)
    probabilities, labels = [*model.staged_predict_proba(X)], [*model.staged_predict(X)]
    np.testing.assert_array_equal(model.classes_[np.argmax(probabilities[1:], axis=2)], labels[1:])
    np.testing.assert_array_equal(probabilities[-1], model.predict_proba(X))


@every_sum
def test_pruned_gives_a_stage_and_leaves_the_model_alone(kind):
    model, (X, _) = fitted(kind), table(kind, 200, seed=1)
    before, small = scores(model, X), model.pruned(6)
    assert 2 < small.n_instructions_ == small.front_["n_instructions"][-1] <= 6
    stage = staged_scores(model, X)[len(small.front_["error"]) - 1]
    np.testing.assert_array_equal(scores(small, X), stage)
    np.testing.assert_array_equal(scores(model, X), before)


@every_sum
def test_a_stored_model_keeps_its_front_and_terms(kind, tmp_path):
    model, (X, _) = fitted(kind), table(kind, 200, seed=1)
    save(model, tmp_path / "model.json")
    for again in load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_equal(again.front_, model.front_)
        np.testing.assert_equal(again.terms_, model.terms_)
        np.testing.assert_array_equal(scores(again.pruned(6), X), scores(model.pruned(6), X))


@every_sum
@pytest.mark.parametrize("limit", [2, 8])
def test_max_instructions_is_a_hard_limit(kind, limit):
    assert (
        limit / 2 <= make(kind, max_instructions=limit).fit(*table(kind)).n_instructions_ <= limit
    )


@every_sum
def test_max_terms_is_a_hard_limit(kind):
    assert len(make(kind, max_terms=3).fit(*table(kind)).terms_["text"]) == 3


@every_sum
def test_given_terms_are_kept_and_the_search_adds_to_them(kind):
    given = ["(a > 0) * (a <= 0.7)", "shop in {'y'}"]
    model = make(kind, terms=given).fit(*table(kind))
    assert model.terms_["text"][:2] == model.pruned(3).terms_["text"] == given
    assert model.terms_["weight"][0] == pytest.approx(-3, abs=1)
    assert {"c", "d"} in map(set, model.terms_["columns"])


@every_sum
def test_an_offset_has_the_weight_one_and_is_not_searched(kind):
    X, y = table(kind)
    model = make(kind, offset="known").fit(X.assign(known=-X.pop("b")), y)
    assert model.terms_["weight"][0] == 1
    assert ["known" in columns for columns in model.terms_["columns"]].count(True) == 1
    rises = scores(model, X.assign(known=5.0)) - scores(model, X.assign(known=0.0))
    np.testing.assert_allclose(rises, 5)


@every_sum
@pytest.mark.parametrize(
    ("interaction_cst", "groups"),
    [
        ("no_interactions", [{c} for c in [*"abcd", "shop"]]),
        ([["c", "d"], {0, 2}], [{"c", "d"}, {"a", "c"}, {"b", "shop"}]),
    ],
)
def test_only_the_allowed_columns_meet(kind, interaction_cst, groups):
    model = make(kind, interaction_cst=interaction_cst).fit(*table(kind))
    columns = [*map(set, model.terms_["columns"])]
    assert all(any(own <= group for group in groups) for own in columns)
    assert groups[0] in columns


@every_sum
def test_every_term_has_its_support(kind):
    X, y = table(kind)
    X.loc[:39, "shop"] = "rare"
    y = np.where((X.shop == "rare") | (X.b > 1.9), y.max(), y)
    model = make(kind, min_support=150).fit(X, y)
    assert np.count_nonzero(model.transform(X), axis=0).min() >= 150
    assert "rare" not in "".join(model.terms_["text"])


@every_sum
@pytest.mark.parametrize("monotonic_cst", [{"a": 1, "b": -1}, {"a": 1, "b": "auto"}, "auto"])
def test_a_monotone_column_is_so_for_every_input(kind, monotonic_cst):
    model = make(kind, monotonic_cst=monotonic_cst).fit(*table(kind))
    assert (model.monotonic_cst_["a"], model.monotonic_cst_["b"]) == (1, -1)
    X, grid = table(kind, 100, seed=1)[0], np.linspace(-3, 3, 25)
    for column, direction in ("a", 1), ("b", -1):
        steps = np.diff([scores(model, X.assign(**{column: x})) for x in grid], axis=0)
        assert (direction * steps).min() >= -1e-9 and np.abs(steps).max() > 0.1


@every_sum
@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
def test_validation_rows_measure_the_front_and_decide_when_to_stop(kind):
    (X, y), (X_val, y_val) = table(kind), table(kind, seed=1)
    model = make(kind).fit(X, y, X_val=X_val, y_val=y_val)
    expected = loss(model, scores(model, X_val), y_val)
    assert front_losses(model)[-1] == pytest.approx(expected, rel=1e-3)
    with pytest.raises(ValueError, match="not like the training rows"):
        model.fit(X, y, X_val=X_val, y_val=y_val[::-1])


@every_kind
def test_a_scorecard_takes_any_classifier_as_its_estimator(kind):
    (X, y), (X_test, y_test) = mixed(1500), mixed(seed=1)
    card = ScorecardClassifier(estimator=make(kind)).fit(X, y)
    assert card.score(X_test, y_test) > 0.88


@every_sum
@pytest.mark.parametrize("is_lazy", [False, True])
@pytest.mark.slow
def test_a_large_table_gives_category_effects_rare_flags_and_weights(kind, is_lazy, monkeypatch):
    for name in "MIN_SIZE", "MAX_SIZE":
        monkeypatch.setattr(f"skdssgp._data.streams.sampling.{name}", 8000 if is_lazy else 10**6)
    rng, n_rows = np.random.default_rng(0), 100_000
    shop, effects = rng.integers(100, size=n_rows), rng.normal(size=100)
    X = pd.DataFrame({"x": rng.normal(size=n_rows), "shop": [f"s{k}" for k in shop]})
    X["flag"] = np.arange(n_rows) % 2000 == 0
    truth = (X.x + effects[shop] - 3 + 9 * X.flag).to_numpy()
    y = noisy(kind, truth, rng)
    frame = X.assign(y=y)
    model = make(kind).fit(pl.from_pandas(frame).lazy() if is_lazy else frame, "y")
    errors = scores(model, X) - truth
    assert model.n_samples_seen_ == n_rows
    assert np.mean(errors[~X.flag] ** 2) < 0.08 and np.median(errors[X.flag]) > -3.5
    means = scores(model, X) if is_regressor(model) else model.predict_proba(X)[:, 1]
    assert means.mean() == pytest.approx(y.mean(), abs=1e-3)


class Recording(HierarchicalDSS):
    """Wants only the first half of the pool, and counts how often it is asked."""

    calls = 0

    def priorities(self, pool):
        Recording.calls += 1
        return np.arange(len(pool.age)) < len(pool.age) / 2


@with_strategy
def test_the_strategy_draws_the_working_sets_of_a_large_table(kind):
    X, y = table(kind, 40_000)
    Recording.calls = 0
    model = make(kind, strategy=Recording()).fit(X, y)
    usual = make(kind).fit(X, y)
    assert Recording.calls > 1
    # The weights undo the draw.
    X, y = table(kind, 5000, seed=1)
    assert loss(model, scores(model, X), y) < 1.1 * loss(usual, scores(usual, X), y)
    with pytest.raises(ValueError, match="instance of a SubsetStrategy"):
        make(kind, strategy=RandomSubset).fit(X, y)


class Bootstrap(SubsetStrategy):
    def visits(self, y, rng):
        for _ in range(300):
            yield Visit(rng.integers(len(y), size=200), n_subsets=5)


@with_strategy
def test_a_strategy_that_has_only_visits_works(kind):
    model = make(kind, strategy=Bootstrap())
    model.set_params(**{"max_blocks": None} if "max_blocks" in model.get_params() else {})
    assert {"c", "d"} in map(set, model.fit(*table(kind, 25_000)).terms_["columns"])
