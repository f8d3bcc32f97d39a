"""Fitting on lazy tables, and on frames that are too large to copy."""

import tracemalloc

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from sklearn.metrics import d2_tweedie_score, log_loss

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, DSSGPClassifier
from skdssgp._estimators import classifier
from tests.data.streams.tables import (
    OPENERS,
    events,
    every_library,
    local_libraries,
    write,
    write_file,
)
from tests.helpers import every_kind, quick


def fitted(X, y="fraud", sample_weight=None, kind=BoostedGPClassifier, **parameters):
    return quick(kind, **parameters).fit(X, y, sample_weight)


def same(first, second):
    return first._state.model == second._state.model


@every_library
@every_kind
def test_a_small_table_gives_the_model_of_its_rows_in_memory(scan, kind, tmp_path):
    frame, _ = events(900)
    frame = frame.assign(
        fraud=frame.fraud.map({True: "yes", False: "no"}), w=np.arange(900) % 4 / 2
    )
    model = fitted(scan(write(tmp_path, frame)), "fraud", "w", kind)
    expected = fitted(frame.drop(columns=["fraud", "w"]), frame.fraud, frame.w, kind)
    assert same(model, expected)
    np.testing.assert_array_equal(model.hardness_["row"], expected.hardness_["row"])


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.from_pandas, pa.table, lambda frame: frame.to_dict("records")]
)
def test_names_work_in_memory(convert):
    frame = events(500)[0].assign(w=1 + np.arange(500) % 3 / 2)[["fraud", "shop", "w", "amount"]]
    X, table = frame[["shop", "amount"]], convert(frame)
    model, expected = fitted(table, "fraud", "w"), fitted(X, frame.fraud, frame.w)
    assert same(model, expected)
    assert model.score(table, "fraud", "w") == expected.score(X, frame.fraud, frame.w)
    chunked = [
        quick(DSSGPClassifier).partial_fit(*own, [False, True], weights)
        for *own, weights in [(table, "fraud", "w"), (X, frame.fraud, frame.w)]
    ]
    assert same(*chunked)


def test_a_scorer_is_not_shown_the_labels_column():
    def scorer(model, X, y):
        assert list(X) == ["amount", "age", "shop", "abroad", "noise"]
        return model.score(X, y)

    assert fitted(events(500)[0], kind=DSSGPClassifier, scoring=scorer).n_features_in_ == 5


@local_libraries
@pytest.mark.slow
def test_a_sample_depends_on_neither_the_library_nor_the_files(scan, tmp_path, small_samples):
    frame = events(30_000)[0].assign(w=np.random.default_rng(0).random(30_000))
    expected = fitted(frame, "fraud", "w")
    for n_files in 1, 7:
        model = fitted(scan(write(tmp_path / str(n_files), frame, n_files)), "fraud", "w")
        assert same(model, expected)
        np.testing.assert_array_equal(model.hardness_["row"], expected.hardness_["row"])
    assert not same(fitted(frame, "fraud", "w", random_state=1), expected)


@pytest.fixture(scope="module")
def sorted_by_label(tmp_path_factory):
    frame = events(120_000, intercept=-8)[0].sort_values(["fraud", "shop"], ignore_index=True)
    return frame, write(tmp_path_factory.mktemp("sorted"), frame, 10)


@every_library
@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
@pytest.mark.parametrize("kind", [BoostedGPClassifier, DSSGPClassifier])
@pytest.mark.slow
def test_a_rare_class_in_the_last_file(scan, kind, sorted_by_label, small_samples):
    (frame, folder), (test, logit) = sorted_by_label, events(100_000, 1, intercept=-8)
    model, truth = fitted(scan(folder), kind=kind), 1 / (1 + np.exp(-logit))
    p = model.predict_proba(test)[:, 1]
    assert log_loss(test.fraud, p) < 1.04 * log_loss(test.fraud, truth)
    assert p.mean() == pytest.approx(truth.mean(), rel=0.15)
    # The hardest rows are those of the rare class, so their numbers must be the table's.
    assert frame.fraud[model.hardness_["row"]].mean() > 0.3


@every_library
@pytest.mark.slow
def test_a_sharp_boundary_is_learnt_from_a_second_sample(
    scan, tmp_path, small_samples, monkeypatch
):
    def n_errors():
        models = (fitted(table, max_rounds=20, random_state=seed) for seed in range(3))
        return sum(np.sum(model.predict(frame) != frame.fraud) for model in models)

    frame = events(200_000)[0].dropna()[["amount", "noise"]]
    frame["fraud"] = frame.amount - frame.noise.abs() > 2.5
    table = scan(write(tmp_path, frame))
    twice = n_errors()
    monkeypatch.setattr(classifier, "MAX_EXCESS", np.inf)
    assert twice < 0.6 * n_errors()


def test_summaries_are_of_the_table_and_not_of_the_sample(sorted_by_label, small_samples):
    frame, folder = sorted_by_label
    model = fitted(pl.scan_parquet(folder), min_support=20_000, class_weight="balanced")
    supports = np.count_nonzero(model.transform(frame), axis=0)
    assert len(supports) > 1 and supports.min() >= 20_000
    np.testing.assert_allclose(model.terms_["support"], supports, rtol=0.1)
    assert model._state.provenance["Training rows"] == "120,000"
    assert abs(model._state.model.quantiles[0][115]) < 0.1  # the median, beside a tenth of gaps


@every_library
@pytest.mark.slow
def test_a_regressor_on_a_target_that_is_mostly_zero(scan, tmp_path, small_samples):
    frame, logit = events(60_000, intercept=-6)
    frame["claims"] = np.random.default_rng(0).poisson(np.exp(logit))
    table = scan(write(tmp_path, frame.drop(columns="fraud")))
    model = BoostedGPRegressor(loss="poisson", random_state=0).fit(table, "claims")
    # A uniform sample of that size leaves several times as much.
    assert d2_tweedie_score(np.exp(logit), model.predict(frame), power=1) > 0.97
    assert model.score(table, "claims") == pytest.approx(model.score(frame, frame.claims))


@every_library
def test_hive_partitions_and_differing_dictionaries(scan, tmp_path, small_samples):
    frame = events(12_000)[0].sort_values("shop").fillna({"shop": "post"})
    frame["region"] = np.where(frame.pop("abroad"), "far", "near")
    for region, part in frame.groupby("region"):
        for k, own in enumerate([part[:1500], part[1500:]]):
            own = own.drop(columns="region").astype({"shop": "category"})
            write_file(tmp_path / f"region={region}" / f"{k}.parquet", own)
    model = fitted(scan(tmp_path))
    categories = {column.name: column.categories for column in model._state.model.columns}
    assert categories["shop"] == ("phone", "post", "till", "web")
    assert categories["region"] == ("far", "near")
    assert model.score(scan(tmp_path), "fraud") == model.score(frame, frame.fraud) > 0.75


@every_library
@pytest.mark.slow
def test_awkward_names(scan, tmp_path):
    names = {"amount": "a.b", "age": "^a.*$", "shop": 'the "shop"', "abroad": "*", "fraud": "it's"}
    frame = events(500)[0].rename(columns=names)
    table = scan(write(tmp_path / "o'clock", frame))
    assert fitted(table, "it's").score(table, "it's") == fitted(frame, "it's").score(frame, "it's")


def test_queries_are_run_as_they_are(tmp_path):
    frame = events(2000)[0]
    folder, expected = write(tmp_path, frame), fitted(frame[frame.age > 40])
    for table in (
        pl.scan_parquet(folder).filter(pl.col("age") > 40),
        pl.from_pandas(frame[frame.age > 40]).lazy(),
        ds.dataset(folder).filter(ds.field("age") > 40),
        ds.dataset(pa.table(frame[frame.age > 40].reset_index(drop=True))),
        duckdb.sql(f"SELECT * FROM '{folder}/*.parquet' WHERE age > 40"),
        OPENERS["dask"](folder).query("age > 40"),
    ):
        assert same(fitted(table), expected)


def test_warm_start_and_validation_rows(tmp_path):
    frame, other = events(900)[0], events(700, 1)[0]
    tables = [pl.scan_parquet(write(tmp_path / str(len(own)), own)) for own in (frame, other)]
    lazy, eager = (quick(BoostedGPClassifier, warm_start=True) for _ in range(2))
    lazy.fit(tables[0], "fraud", X_val=tables[1], y_val="fraud")
    lazy.fit(tables[1].select(other.columns[::-1].tolist()), "fraud")
    eager.fit(frame.iloc[:, :5], frame.fraud, X_val=other.iloc[:, :5], y_val=other.fraud)
    assert same(lazy, eager.fit(other.iloc[:, :5], other.fraud))
    with pytest.raises(ValueError, match="yet now missing:\n- age"):
        lazy.fit(tables[0].drop("age"), "fraud")


@pytest.mark.slow
def test_a_large_frame_is_not_copied(small_samples):
    frame = pd.DataFrame(np.random.default_rng(0).random((2_000_000, 10), np.float32))
    frame = frame.add_prefix("c").assign(y=frame.sum(axis=1) > 5)
    model = fitted(frame[:500], "y", kind=DSSGPClassifier)  # compiling allocates too
    tracemalloc.start()
    predicted = model.fit(frame, "y").predict(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.mean(predicted == frame.y) > 0.95
    assert peak < 8 * frame.size / 3


@every_library
def test_max_time_ends_a_pass_once_it_has_two_classes(scan, tmp_path):
    table = scan(write(tmp_path, events(300_000)[0], 20))
    with pytest.warns(UserWarning, match=r"max_time ended the pass over X after 1?\d?\d,\d+ rows"):
        model = fitted(table, max_time=1e-6)
    assert model.score(events(1000, 1)[0], "fraud") > 0.7


def test_max_time_reads_on_to_a_second_class(sorted_by_label):
    model = fitted(ds.dataset(sorted_by_label[1]), max_time=1e-6, class_weight="balanced")
    assert model.classes_.tolist() == [False, True]


def test_max_time_samples_an_array_from_all_over():
    X = np.sort(np.random.default_rng(0).normal(size=(500_000, 2)), axis=0)
    with pytest.warns(UserWarning, match="max_time ended the pass"):
        model = fitted(X, X[:, 0] > 0, max_time=1e-6, kind=DSSGPClassifier)
    assert model.score(X, X[:, 0] > 0) > 0.7


@every_library
def test_the_bar_shows_the_pass(scan, tmp_path, capsys):
    fitted(scan(write(tmp_path, events(1200)[0])), verbose=1)
    assert "read " in capsys.readouterr().err


@every_library
@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        ({}, ["Fraud"], "'Fraud', which is not among the columns of X: 'amount'"),
        ({}, ["fraud", "w"], "sample_weight is 'w', which is not among"),
        ({}, [np.zeros(3000)], "y must be the name of one of its columns"),
        ({}, ["fraud", np.ones(3000)], "sample_weight must be the name"),
        ({}, ["noise"], "regression target"),
        ({"fraud": 1}, ["fraud"], "only one class"),
        ({"fraud": ["a", "b"] * 1499 + ["a", None]}, ["fraud"], "missing labels"),
        ({"w": [1.0] * 2999 + [-1.0]}, ["fraud", "w"], "must not be negative"),
        ({"w": [1.0] * 2999 + [None]}, ["fraud", "w"], "sample_weight contains NaN"),
        ({"w": 0}, ["fraud", "w"], "at least one weight"),
    ],
)
def test_bad_labels_and_weights(scan, change, arguments, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        fitted(scan(write(tmp_path, events(3000)[0].assign(**change), 2)), *arguments)


def test_what_cannot_be_fitted():
    frame = pl.from_pandas(events(100)[0])
    with pytest.raises(ValueError, match="0 sample"):
        fitted(frame.lazy().filter(False))
    with pytest.raises(ValueError, match="0 feature"):
        fitted(frame.lazy().select("fraud"))
    with pytest.raises(ValueError, match="have no names"):
        fitted(np.zeros((9, 2)))
    for table in frame.lazy(), ds.dataset(frame.to_arrow()):
        with pytest.raises(TypeError, match="lazy table"):
            DSSGPClassifier().partial_fit(table, "fraud", [False, True])
