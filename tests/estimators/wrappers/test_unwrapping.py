"""Exports of searches, thresholds and pipelines against their own predictions."""

import functools
import re

import imblearn.pipeline
import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import RandomUnderSampler
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from skdssgp import (
    BoostedGPClassifier,
    BoostedGPRegressor,
    DSSGPClassifier,
    ScorecardClassifier,
    export,
    load,
    save,
)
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


def calibrated(model, **options):
    X, y = numbers(0)
    return CalibratedClassifierCV(FrozenEstimator(model.fit(X[:150], y[:150])), **options)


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
    "sampler": lambda: imblearn.pipeline.make_pipeline(
        SimpleImputer(), SMOTE(random_state=0), StandardScaler(), RandomUnderSampler(), boosted()
    ),
    "selection": lambda: make_pipeline(
        make_column_transformer(
            ("passthrough", ["income", "age"]), ("drop", ["member"]), remainder="passthrough"
        ),
        boosted(),
    ).set_output(transform="pandas"),
    "parts": lambda: make_pipeline(
        SimpleImputer(),
        make_column_transformer(
            (StandardScaler(), slice(1, 3)), ("passthrough", [0]), ("passthrough", [])
        ),
        ScorecardClassifier(),
    ),
    "calibrated": lambda: FixedThresholdClassifier(calibrated(boosted()), threshold=0.3),
    "calibrated card": lambda: calibrated(ScorecardClassifier()),
    "calibrated offset": lambda: calibrated(boosted().set_params(offset="age / 50")),
    "calibrated programs": lambda: calibrated(quick(DSSGPClassifier, calibrate=False)),
}


@functools.cache
def wrapped(name):
    return WRAPPERS[name]().fit(*numbers(0))


@pytest.mark.parametrize("consumer", consumers.EXECUTABLE)
@pytest.mark.parametrize("name", WRAPPERS)
@pytest.mark.slow
def test_an_export_agrees_with_the_wrapper(consumer, name):
    assert_agrees(consumer, wrapped(name), pd.concat([numbers(seed)[0][:60] for seed in (0, 1)]))


@pytest.mark.parametrize("name", list(WRAPPERS)[7:])
def test_the_text_and_the_contributions_give_the_wrappers_probabilities(name):
    X, model = numbers(1)[0][:60], wrapped(name)
    scores = [consumers.text_scores(model, X)]
    if name != "calibrated programs":
        values, base_values = contributions(model, X)
        scores.append(values.sum(axis=1) + base_values)
    for own in scores:
        np.testing.assert_allclose(expit(own), model.predict_proba(X)[:, 1], atol=1e-6)


def test_a_calibration_that_is_no_straight_line_is_refused():
    for wrapper, message in (
        (calibrated(boosted(), method="isotonic"), "needs method='sigmoid'"),
        (CalibratedClassifierCV(boosted(), cv=2), "averages several"),
        (calibrated(quick(DSSGPClassifier, fitness="sse")), "of its own"),
    ):
        with pytest.raises(ValueError, match=message):
            export.to_text(wrapper.fit(*numbers(0)))


@pytest.mark.parametrize("name", ["fixed", "first label", "on scores", "never", "tuned"])
def test_a_file_keeps_a_threshold(name, tmp_path):
    X, y = numbers(0)
    scoring = make_scorer(fbeta_score, beta=3, pos_label="low")
    tuned = TunedThresholdClassifierCV(boosted(), scoring=scoring, cv=0.3, random_state=0)
    model = tuned.fit(X, y) if name == "tuned" else wrapped(name)
    save(model, tmp_path / "model.json")
    again = load(tmp_path / "model.json")
    assert (again.predict(X) == model.predict(X)).all()
    assert (again.predict(X) != again.estimator_.predict(X)).any()
    assert export.to_text(again) == export.to_text(model)
    with pytest.raises(TypeError, match="got Pipeline"):
        save(wrapped("tuned search"), tmp_path / "model.json")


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
        (make_column_transformer((PCA(), [0, 1])), r"'pca' \(PCA\)"),
        (make_column_transformer(("passthrough", [0]), (RobustScaler(), [0])), "another part"),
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
