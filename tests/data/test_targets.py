"""Labels and weights."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, DSSGPClassifier
from tests.helpers import every_kind, linear, mixed, quick


@every_kind
@pytest.mark.parametrize(
    "labels", [[-1, 3, 7], ["a", "b c", "é"], [False, True], [0.0, 2.0], np.uint8([3, 200])]
)
def test_labels_come_back_in_their_own_type(kind, labels):
    codes = np.repeat(range(len(labels)), [1000, 50, 1][: len(labels)])
    X, y = (
        codes[:, None] * 8 + np.random.default_rng(0).normal(size=(len(codes), 2)),
        np.array(labels)[codes],
    )
    predicted = quick(kind).fit(X, y).predict(X)
    assert predicted.dtype == y.dtype
    assert np.mean(predicted == y) > 0.99


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, 1, np.nan], "missing labels"),
        (["a", "b", None], "missing labels"),
        (["a", "b", np.nan], "missing labels"),
        (pd.array([0, 1, None], "Int64"), "missing labels"),
        (pd.Categorical(["a", "b", None]), "missing labels"),
        ([0.5, 1, 2], "continuous"),
        (["a", 1, 2], "all text or all numbers"),
        (np.arange(3).astype("M8[ns]"), "datetime64"),
        ([0, 1, 2**70], "more than 64 bits"),
        ([1, 1, 1], "only one class"),
        ([0, 1], "inconsistent numbers"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        DSSGPClassifier().fit(np.eye(3), y)


@pytest.mark.parametrize("twin", ["CAFÉ", " café", "café.", "cafe\u0301", "\uff43afé"])
def test_labels_that_are_nearly_the_same_get_a_warning(twin):
    X, y = linear(100)
    with pytest.warns(UserWarning, match="y has labels that differ only"):
        quick(DSSGPClassifier).fit(X, np.array(["café", twin])[y])


@every_kind
def test_rows_of_weight_zero_have_no_effect(kind):
    X, y = mixed(400)
    junk = X[:100].assign(age=1e6, colour="junk")
    weights = np.repeat([0, 1], [100, 400])
    padded = quick(kind).fit(pd.concat([junk, X]), np.append(y[100:200], y), sample_weight=weights)
    np.testing.assert_array_equal(
        padded.decision_function(X), quick(kind).fit(X, y).decision_function(X)
    )


@every_kind
def test_sample_weights_decide_between_conflicting_rows(kind):
    X, y = linear(500)
    both = np.vstack([X, X]), np.append(y, 1 - y)
    assert quick(kind).fit(*both, sample_weight=np.repeat([1, 0.05], 500)).score(X, y) > 0.88
    assert quick(kind).fit(*both, sample_weight=np.repeat([1, 20], 500)).score(X, y) < 0.12


@every_kind
def test_class_weights_are_matched_by_label(kind):
    X, y = linear(3000, noise=1.5, threshold=3)
    y = np.where(y, "fraud", "ok")
    recalls = [
        recall_score(y, quick(kind, class_weight=weight).fit(X, y).predict(X), pos_label="fraud")
        for weight in (None, {"ok": 1, "fraud": 10}, "balanced")
    ]
    assert recalls[0] + 0.25 < min(recalls[1:])
    with pytest.raises(ValueError, match="Fraud"):
        quick(kind, class_weight={"Fraud": 10}).fit(X, y)


@pytest.mark.parametrize("kind", [DSSGPClassifier, BoostedGPRegressor])
@pytest.mark.parametrize("dtype", [float, int, bool])
def test_masked_targets_and_weights_are_missing(kind, dtype):
    X, y = linear(100)
    masked = np.ma.array(y.astype(dtype), mask=np.arange(100) == 7)
    with pytest.raises(ValueError, match="y contains NaN or missing"):
        kind().fit(X, masked)
    with pytest.raises(ValueError, match="sample_weight contains NaN"):
        kind().fit(X, y, sample_weight=masked)
    masked.mask = False
    assert kind(random_state=0).fit(X, masked).score(X, y) > 0.5


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (["no", "yes"], [False, True]),
        (["F", "T"], [False, True]),
        (["Yes", "no"], [True, False]),
        (["10", "9"], [10, 9]),
        (["01", "02"], [1.0, 2.0]),
        ([False, True], ["no", "yes"]),
        ([False, True], ["false", "TRUE"]),
        ([3, 10], ["3", "10"]),
    ],
)
def test_labels_are_known_in_the_type_that_another_reader_gives_them(trained, given):
    X, y = linear(300)
    model = quick(BoostedGPClassifier).fit(X, np.array(trained)[y])
    accuracy = model.score(X, np.array(trained)[y])
    assert 0.8 < accuracy < 1
    for labels in np.array(given)[y], np.array(given, object)[y], pd.Series(np.array(given)[y]):
        assert model.score(X, labels) == accuracy
    validated = [
        quick(BoostedGPClassifier).fit(
            X[:200], np.array(trained)[y[:200]], X_val=X[200:], y_val=np.array(labels)[y[200:]]
        )
        for labels in (trained, given)
    ]
    assert validated[0]._state.model == validated[1]._state.model


def test_yes_and_no_that_duckdb_reads_as_booleans(tmp_path):
    X, y = linear(300, 2)
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(label=np.where(y, "yes", "no"))
    frame.to_csv(tmp_path / "rows.csv", index=False)
    model = quick(BoostedGPClassifier).fit(frame, "label")
    table = duckdb.read_csv(str(tmp_path / "rows.csv"))
    assert table.types[-1] == "BOOLEAN"
    assert model.score(table, "label") == model.score(frame, "label") > 0.8


@pytest.mark.parametrize("trained", [["cat", "dog"], ["y", "yes"]])
def test_labels_of_another_type_that_match_no_one_class_are_refused(trained):
    X, y = linear(100)
    with pytest.raises(ValueError, match="not among the classes"):
        quick(BoostedGPClassifier).fit(X, np.array(trained)[y]).score(X, y > 0)
