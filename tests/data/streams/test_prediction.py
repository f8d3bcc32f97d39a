"""Predicting a batch at a time."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from skdssgp import BoostedGPClassifier, BoostedGPRegressor
from skdssgp._data.streams import prediction
from skdssgp._data.streams.opening import open_stream
from tests.data.streams.tables import (
    OPENERS,
    computed,
    events,
    every_library,
    local_libraries,
    write,
)
from tests.helpers import every_kind, mixed, quick

FRAME = events(3000)[0]


@pytest.fixture(scope="module")
def model():
    return BoostedGPClassifier(terms=["amount", "shop == 'web'"], max_rounds=0).fit(FRAME, "fraud")


@every_kind
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.slow
def test_a_stream_predicts_as_its_rows_in_memory(kind, n_classes, tmp_path):
    X, y = mixed(600, n_classes)
    model, folder = quick(kind).fit(X, y), write(tmp_path, X.iloc[:, ::-1].assign(label=y))
    for scan in OPENERS.values():
        for method in {"predict", "predict_proba", "decision_function", "transform"} & set(
            dir(model)
        ):
            function = getattr(model, method)
            np.testing.assert_array_equal(computed(function(scan(folder))), function(X))


@every_library
def test_only_the_models_columns_are_read(scan, model, tmp_path):
    for path in write(tmp_path, FRAME).iterdir():
        content, metadata = bytearray(path.read_bytes()), pq.ParquetFile(path).metadata
        start = metadata.row_group(0).column(4).data_page_offset
        content[start : start + 40] = b"\xff" * 40
        path.write_bytes(content)
    np.testing.assert_array_equal(computed(model.predict(scan(tmp_path))), model.predict(FRAME))
    with pytest.raises(Exception, match=r"(?i)thrift|what type"):
        BoostedGPClassifier().fit(scan(tmp_path), "fraud")


@every_library
def test_a_constant_model_and_a_missing_column(scan, model, tmp_path):
    table = scan(write(tmp_path, FRAME.drop(columns="shop")))
    constant = BoostedGPRegressor(max_rounds=0).fit(FRAME, "age")
    np.testing.assert_array_equal(computed(constant.predict(table)), constant.predict(FRAME))
    with pytest.raises(ValueError, match="yet now missing:\n- shop"):
        model.predict(table)


def test_no_rows(model):
    assert model.predict_proba(pl.from_pandas(FRAME).lazy().filter(False)).shape == (0, 2)


@local_libraries
def test_unseen_categories_are_judged_over_all_batches(scan, model, tmp_path):
    few = FRAME.assign(shop=["post"] * 1000 + ["web"] * 2000)
    model.predict(scan(write(tmp_path / "few", few)))
    with pytest.warns(UserWarning, match="in 2000 of 3000 cells") as caught:
        model.predict(
            scan(write(tmp_path / "most", few.assign(shop=["web"] * 1000 + ["post"] * 2000)))
        )
    assert len(caught) == 1


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_frame_in_batches(convert, model, monkeypatch):
    expected = model.predict_proba(FRAME)
    monkeypatch.setattr(prediction, "batch_size", lambda n_columns: 70)
    np.testing.assert_array_equal(model.predict_proba(convert(FRAME)), expected)


@every_library
def test_rows_have_the_same_numbers_whichever_columns_are_read(scan, tmp_path):
    stream = open_stream(scan(write(tmp_path, FRAME, 8)))
    narrow, wide = (
        sorted(stream.map(lambda batch, start: (start, batch.n_rows), columns))
        for columns in ([1], range(6))
    )
    assert narrow == wide


@pytest.mark.parametrize("kept", [["noise"], ["amount"], ["noise", "shop"]])
def test_dask_puts_predictions_beside_any_choice_of_columns(kept, tmp_path):
    terms = ["amount", "age", "shop == 'web'", "abroad"]
    model = BoostedGPClassifier(terms=terms, max_rounds=0).fit(FRAME, "fraud")
    table = OPENERS["dask"](write(tmp_path, FRAME, 6))
    scores = model.decision_function(table)
    for scored in table[kept].assign(score=scores), table.assign(score=scores)[[*kept, "score"]]:
        np.testing.assert_array_equal(scored.compute().score, model.decision_function(FRAME))
