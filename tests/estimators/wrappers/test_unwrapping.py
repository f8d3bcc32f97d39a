"""Exports of searches, thresholds and pipelines against their own predictions."""

import functools
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, DSSGPClassifier, export
from skdssgp.explain import contributions
from tests.export import consumers
from tests.export.cases import assert_agrees
from tests.helpers import mixed, quick

pytestmark = pytest.mark.filterwarnings("ignore:Skipping features without any observed")


def numbers(seed):
    X, y = mixed(400, seed=seed)
    X = X.assign(empty=np.nan, colour=X.colour.map({"red": 3, "green": 1, "blue": 2}))
    return X[["empty", "age", "income", "colour", "member"]].astype(float) * (1 + seed), y


def boosted():
    return quick(BoostedGPClassifier)


WRAPPERS = {
    "fixed": lambda: FixedThresholdClassifier(boosted(), threshold=0.2),
    "first label": lambda: FixedThresholdClassifier(boosted(), threshold=0.2, pos_label="low"),
    "on scores": lambda: FixedThresholdClassifier(
        FrozenEstimator(quick(DSSGPClassifier).fit(*numbers(0))),
        threshold=1.5,
        response_method="decision_function",
    ),
    "never": lambda: FixedThresholdClassifier(boosted(), threshold=1.5),
    "tuned search": lambda: TunedThresholdClassifierCV(
        GridSearchCV(
            make_pipeline(SimpleImputer(), StandardScaler(), boosted()),
            {"boostedgpclassifier__max_terms": [2, 6]},
            cv=2,
        ),
        cv=0.3,
        random_state=0,
    ),
    "flags": lambda: make_pipeline(
        SimpleImputer(add_indicator=True), MinMaxScaler((-1, 2), clip=True), boosted()
    ),
    "nested": lambda: Pipeline(
        [
            (
                "a",
                make_pipeline(
                    SimpleImputer(strategy="constant", fill_value=-5, keep_empty_features=True),
                    MaxAbsScaler(),
                ),
            ),
            ("b", "passthrough"),
            ("c", RobustScaler()),
            ("d", StandardScaler(with_mean=False)),
            ("e", quick(DSSGPClassifier)),
        ]
    ).set_output(transform="pandas"),
}


@functools.cache
def wrapped(name):
    return WRAPPERS[name]().fit(*numbers(0))


@pytest.mark.parametrize("consumer", consumers.EXECUTABLE)
@pytest.mark.parametrize("name", WRAPPERS)
@pytest.mark.slow
def test_an_export_agrees_with_the_wrapper(consumer, name):
    assert_agrees(consumer, wrapped(name), pd.concat([numbers(seed)[0][:60] for seed in (0, 1)]))


def test_readable_forms_state_the_threshold_and_the_raw_columns():
    X, model = numbers(1)[0][:60], wrapped("tuned search")
    threshold = float(re.search(r"if score > (\S+),", export.to_text(model))[1])
    assert threshold == pytest.approx(np.log(1 / (1 / model.best_threshold_ - 1)))
    assert export.to_sympy(model, steps=True)[-1].rhs == pytest.approx(threshold)
    assert r"\text{score} > " + repr(threshold)[:4] in export.to_latex(model)
    for own in model, wrapped("flags"):
        values, base_values = contributions(own, X)
        for scores in consumers.text_scores(own, X), values.sum(axis=1) + base_values:
            np.testing.assert_allclose(scores, own.decision_function(X), atol=1e-6)
        assert np.abs(contributions(own, numbers(0)[0]).values.mean(axis=0)).max() < 0.15


@pytest.mark.parametrize("pos_label", ["low", "mid"])
def test_a_row_at_the_threshold_gets_the_positive_label(pos_label):
    X, y = numbers(0)
    model = FrozenEstimator(boosted().fit(X, y))
    for row, p in enumerate(model.predict_proba(X[:5])[:, int(pos_label == "mid")]):
        wrapper = FixedThresholdClassifier(model, threshold=p, pos_label=pos_label)
        assert consumers.python(wrapper, X[:5])[0][row] == pos_label


def test_a_scaler_before_an_imputer_and_a_regressor():
    X = numbers(0)[0].iloc[:, 1:]
    y = X.age / 10 + X.income.isna() + X.income.fillna(2e4) / 1e4 + (X.colour == 3)
    for steps in (
        [RobustScaler()],
        [StandardScaler(), SimpleImputer(strategy="median", add_indicator=True)],
    ):
        model = make_pipeline(*steps, BoostedGPRegressor(max_rounds=5)).fit(X.to_numpy(), y)
        np.testing.assert_allclose(
            consumers.python(model, 2 * X.to_numpy())[0], model.predict(2 * X.to_numpy())
        )


def test_an_imputer_of_text():
    X, y = mixed(400)
    X = X.drop(columns="size").assign(colour=X.colour.astype(object).fillna(np.nan))
    model = make_pipeline(SimpleImputer(strategy="most_frequent", add_indicator=True), boosted())
    assert_agrees(consumers.duck, model.fit(X, y), X[:80])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (PCA(), r"'pca' \(PCA\)"),
        (make_column_transformer((StandardScaler(), [0, 1])), "ColumnTransformer"),
        (SimpleImputer(missing_values=-1), "takes -1 as missing"),
    ],
)
def test_another_step_is_refused_by_name(step, message):
    X, y = numbers(0)
    with pytest.raises((TypeError, ValueError), match=message):
        export.to_sql(make_pipeline(step, boosted()).fit(X[["age", "member"]], y))


def test_a_wrapper_without_a_model_is_refused():
    for name in "fixed", "tuned search", "flags":
        with pytest.raises(NotFittedError):
            export.to_text(WRAPPERS[name]())
    with pytest.raises(ValueError, match="refit=False"):
        export.to_text(
            GridSearchCV(boosted(), {"max_terms": [2]}, cv=2, refit=False).fit(*numbers(0))
        )
