"""Groups of rows that are given, and copies of one row."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_validate

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, DSSGPClassifier
from skdssgp._data import open_source, read_training_table
from skdssgp._data.groups import design_effect, find_copies
from tests.helpers import every_kind, linear, quick

pytestmark = pytest.mark.filterwarnings("ignore:The fitted model predicts only")


def visits(n_patients=150, seed=0):
    """Ten visits of each patient, whose label is a coin toss. Only the pulse differs by visit."""
    rng, patient = np.random.default_rng(seed), np.arange(n_patients).repeat(10)
    X = pd.DataFrame(rng.normal(size=(n_patients, 12))[patient]).add_prefix("c")
    X["ward"], X["pulse"] = pd.Categorical(patient // 2), rng.normal(size=len(X))
    return X, rng.integers(2, size=n_patients)[patient], patient


def table_of(X):
    return read_training_table(open_source(X), None)


@every_kind
def test_a_patient_is_not_learnt_by_heart(kind):
    (X, y, patient), (X_new, y_new, _) = visits(), visits(seed=1)
    grouped, plain = (quick(kind).fit(X, y, groups=own) for own in (patient, None))
    assert (
        log_loss(y_new, grouped.predict_proba(X_new))
        < 0.74
        < log_loss(y_new, plain.predict_proba(X_new))
    )


def test_the_papers_fitness_calibrates_on_whole_groups():
    (X, y, patient), (X_new, y_new, _) = visits(), visits(seed=1)
    model = quick(DSSGPClassifier, fitness="sse").fit(X, y, groups=patient)
    assert log_loss(y_new, model.predict_proba(X_new)) < 0.75


@every_kind
def test_groups_of_independent_rows_cost_little(kind):
    (X, y), (X_new, y_new) = linear(2000), linear(2000, seed=1)
    models = (quick(kind).fit(X, y, groups=own) for own in (np.arange(2000) % 4, None))
    grouped, plain = (log_loss(y_new, model.predict_proba(X_new)) for model in models)
    assert grouped < 1.1 * plain


@pytest.mark.parametrize("kind", [BoostedGPClassifier, DSSGPClassifier])
def test_groups_in_any_form_give_one_model(kind):
    X, y = linear(400, noise=1)
    X, groups = pd.DataFrame(X).add_prefix("c"), np.arange(400) * 7 % 90
    expected = quick(kind).fit(X, y, groups=groups).decision_function(X)
    assert (quick(kind).fit(X, y).decision_function(X) != expected).any()
    frame = X.assign(y=y, id=[f"p{g}" for g in groups])
    for table, labels, own in [
        (X, y, frame.id),
        (X, y, frame.id.tolist()),
        (X, y, groups.astype("datetime64[D]")),
        (frame, "y", "id"),
        (pl.from_pandas(frame).lazy(), "y", "id"),
        (dd.from_pandas(frame, npartitions=3), "y", "id"),
    ]:
        model = quick(kind).fit(table, labels, groups=own)
        assert model.n_features_in_ == 5
        np.testing.assert_array_equal(model.decision_function(X), expected)


def test_the_groups_of_a_sampled_frame_follow_its_rows(monkeypatch):
    for name in "MIN_SIZE", "MAX_SIZE":
        monkeypatch.setattr(f"skdssgp._data.streams.sampling.{name}", 1000)
    X, y, patient = visits()
    grouped, plain = (quick(BoostedGPClassifier).fit(X, y, groups=own) for own in (patient, None))
    assert 4 * grouped.n_instructions_ < plain.n_instructions_


@every_kind
def test_routed_groups_reach_the_fit_unless_they_are_declined(kind):
    X, y = linear(300, noise=1)
    groups = np.arange(300) // 10
    train = next(GroupKFold(2).split(X, y, groups))[0]
    with sklearn.config_context(enable_metadata_routing=True):
        for model, own in (
            (quick(kind), groups[train]),
            (quick(kind).set_fit_request(groups=False), None),
        ):
            result = cross_validate(
                model, X, y, cv=GroupKFold(2), params={"groups": groups}, return_estimator=True
            )
            direct = quick(kind).fit(X[train], y[train], groups=own)
            np.testing.assert_array_equal(
                result["estimator"][0].decision_function(X), direct.decision_function(X)
            )


def test_bad_groups_are_named():
    X, y = linear(60)
    model, frame = quick(BoostedGPClassifier), pl.DataFrame(X).with_columns(y=y)
    for groups, message in [
        (np.arange(59), r"groups must have shape \(60,\)"),
        ([None, *range(59)], "groups has missing values"),
        ("id", "groups is 'id', but the columns of X have no names"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, y, groups=groups)
    with pytest.raises(ValueError, match="lazy table, so groups must be the name"):
        model.fit(frame.lazy(), "y", groups=np.arange(60))
    with pytest.warns(UserWarning, match="one of the groups"):
        model.fit(X, y, groups=np.zeros(60))


def test_copies_are_not_learnt_by_heart():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3300, 5))
    y = X[:, 0] + rng.normal(size=3300)
    model = BoostedGPRegressor(random_state=0).fit(X[:300].repeat(5, axis=0), y[:300].repeat(5))
    assert model.n_instructions_ <= 3 and np.mean((model.predict(X[300:]) - y[300:]) ** 2) < 1.1


@every_kind
def test_an_oversampled_class_is_not_learnt_by_heart(kind):
    X, y = linear(1500, noise=2, threshold=4)
    rows = np.append(np.arange(1500), np.flatnonzero(y).repeat(15))
    assert quick(kind).fit(X[rows], y[rows]).n_instructions_ <= 12


def test_only_repeats_that_chance_cannot_explain_are_copies():
    rng = np.random.default_rng(0)
    patterns, drawn = rng.normal(size=(200, 6)), rng.integers(200, size=3000)
    labels = rng.integers(2, size=200)
    groups = find_copies(table_of(patterns[drawn]), labels[drawn])
    np.testing.assert_array_equal(groups, pd.factorize(drawn)[0])
    assert find_copies(table_of(patterns), labels) is None
    few, grid = drawn % 40, np.column_stack([drawn % 10, drawn // 10])
    assert find_copies(table_of(patterns[few]), labels[few]) is None
    assert find_copies(table_of(grid), labels[drawn]) is None
    noisy = rng.random(3000) < 0.2 + 0.6 * labels[drawn]
    assert find_copies(table_of(patterns[drawn]), noisy) is None


def test_the_design_effect_is_the_size_of_a_group_only_if_its_rows_are_alike():
    rng, groups = np.random.default_rng(0), np.arange(400).repeat(5)
    X, y = rng.normal(size=(2000, 9)), rng.normal(size=2000)
    assert design_effect(table_of(X[groups]), y[groups], None, groups) == pytest.approx(5)
    assert design_effect(table_of(X), y[groups], None, groups) == pytest.approx(1, abs=0.15)
