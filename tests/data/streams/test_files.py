"""Damaged files, and files whose columns differ."""

import base64

import dask.dataframe as dd
import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as encryption
import pytest

from skdssgp import BoostedGPClassifier
from tests.data.streams.tables import OPENERS, events, write, write_file
from tests.helpers import quick

FRAME = events(2000)[0]


@pytest.fixture(scope="module")
def model():
    return quick(BoostedGPClassifier, max_rounds=1).fit(FRAME[:200], "fraud")


def overwrite_a_page(path):
    start = pq.ParquetFile(path).metadata.row_group(1).column(0).data_page_offset
    content = path.read_bytes()
    path.write_bytes(content[:start] + b"\xff" * 40 + content[start + 40 :])


DAMAGE = {
    "cut off": lambda path: path.write_bytes(path.read_bytes()[:-100]),
    "empty": lambda path: path.write_bytes(b""),
    "a bad page": overwrite_a_page,
    "a column less": lambda path: write_file(path, FRAME.drop(columns="amount")),
    "a column more": lambda path: write_file(path, FRAME.assign(more=1)),
    "renamed": lambda path: write_file(path, FRAME.rename(columns={"amount": "sum"})),
    "text for numbers": lambda path: write_file(path, FRAME.assign(amount="many")),
    "numbers for text": lambda path: write_file(path, FRAME.assign(shop=1)),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize("name", ["part-00.parquet", "part-02.parquet"])
def test_the_error_names_a_datasets_file_and_nothing_is_lost(damage, name, model, tmp_path):
    before = model._state
    damage(write(tmp_path, FRAME) / name)
    with pytest.raises(ValueError, match=name):
        model.fit(ds.dataset(tmp_path), "fraud")
    assert model._state is before


@pytest.mark.parametrize("library", ["polars", "duckdb", "dask"])
@pytest.mark.parametrize("damage", ["cut off", "a bad page", "a column less", "renamed"])
def test_a_librarys_own_error_comes_through_and_nothing_is_lost(library, damage, model, tmp_path):
    before, table = model._state, OPENERS[library](write(tmp_path, FRAME))
    DAMAGE[damage](tmp_path / "part-02.parquet")
    with pytest.raises(Exception, match=r"(?i)magic|PAR1|thrift|what type|amount|sum"):
        model.fit(table, "fraud")
    assert model._state is before


def test_fractions_after_integers_are_not_rounded(tmp_path):
    write_file(write(tmp_path, FRAME) / "part-01.parquet", FRAME.assign(age=FRAME.age + 0.5))
    with pytest.raises(ValueError, match=r"part-01.*'age' is double and not int64"):
        BoostedGPClassifier().fit(ds.dataset(tmp_path), "fraud")


def test_prediction_names_a_file_that_lacks_a_column(tmp_path):
    model = quick(BoostedGPClassifier).fit(FRAME, "fraud")
    DAMAGE["renamed"](write(tmp_path, FRAME) / "part-03.parquet")
    with pytest.raises(ValueError, match=r"part-03.*lacks 'amount'"):
        model.predict(ds.dataset(tmp_path))


@pytest.mark.parametrize(
    ("scan", "stray"),
    [
        (dd.read_parquet, "manifest.json"),
        (dd.read_parquet, "logs/run.txt"),
        (lambda folder: dd.read_parquet(folder, parquet_file_extension=".parquet"), "old.pq"),
        (lambda folder: ds.dataset(folder, exclude_invalid_files=True), "manifest.json"),
        (lambda folder: ds.dataset(folder, ignore_prefixes=["tmp"]), "tmp/part-09.parquet"),
        (ds.dataset, "_temporary/part-09.parquet"),
        (lambda folder: pl.scan_parquet(folder, hidden_file_prefix="tmp"), "tmp.parquet"),
        (OPENERS["duckdb"], "manifest.json"),
    ],
)
def test_a_file_that_the_library_passes_over_is_not_read(scan, stray, tmp_path):
    (path := write(tmp_path, FRAME) / stray).parent.mkdir(exist_ok=True)
    path.write_text("Not a table")
    models = [quick(BoostedGPClassifier).fit(X, "fraud") for X in (scan(tmp_path), FRAME)]
    assert models[0]._state.model == models[1]._state.model


def test_a_query_may_reconcile_or_join_files_that_differ(tmp_path):
    DAMAGE["a column less"](write(tmp_path / "a", FRAME) / "part-03.parquet")
    ages = FRAME[["age"]].drop_duplicates().assign(band=lambda own: own.age // 10)
    write(tmp_path / "b", ages, 1)
    first, second = tmp_path / "a" / "part-00.parquet", tmp_path / "b" / "part-00.parquet"
    for table, n_columns in (
        (pl.scan_parquet(tmp_path / "a", missing_columns="insert"), 5),
        (duckdb.read_parquet(f"{tmp_path}/a/*", union_by_name=True), 5),
        (duckdb.sql(f"FROM '{first}' JOIN '{second}' AS b USING (age)"), 6),
        (dd.read_parquet(tmp_path / "a", columns=["age", "shop", "fraud"]), 2),
    ):
        assert quick(BoostedGPClassifier).fit(table, "fraud").n_features_in_ == n_columns


def test_an_error_of_the_query_stays_its_own(tmp_path):
    table = pl.scan_parquet(write(tmp_path, FRAME)).with_columns(pl.col("shop").cast(int))
    with pytest.raises(pl.exceptions.InvalidOperationError):
        BoostedGPClassifier().fit(table, "fraud")


def parquet_format(**scan_options):
    options = ds.ParquetFragmentScanOptions(**scan_options)
    return ds.ParquetFileFormat(default_fragment_scan_options=options)


def test_a_dataset_verifies_checksums_if_it_was_told_to(model, tmp_path):
    path, plain = tmp_path / "a.parquet", {"compression": "none", "use_dictionary": False}
    pq.write_table(pa.table(FRAME), path, write_page_checksum=True, **plain)
    content = path.read_bytes()
    path.write_bytes(content[:2000] + bytes(400) + content[2400:])
    assert len(model.predict(ds.dataset(path))) == len(FRAME)
    with pytest.raises(ValueError, match=r"a\.parquet.*checksum"):
        model.predict(ds.dataset(path, format=parquet_format(page_checksum_verification=True)))


class PlainKeys(encryption.KmsClient):
    def wrap_key(self, key, master_key):
        return base64.b64encode(key)

    def unwrap_key(self, wrapped, master_key):
        return base64.b64decode(wrapped)


def test_a_dataset_keeps_its_keys_and_its_options(model, tmp_path):
    keys = encryption.CryptoFactory(lambda _: PlainKeys()), encryption.KmsConnectionConfig()
    secret = encryption.EncryptionConfiguration("footer", column_keys={"column": ["amount"]})
    writing = ds.ParquetFileFormat().make_write_options(
        encryption_config=ds.ParquetEncryptionConfig(*keys, secret)
    )
    ds.write_dataset(pa.table(FRAME), tmp_path, format="parquet", file_options=writing)
    reading = ds.ParquetDecryptionConfig(*keys, encryption.DecryptionConfiguration())
    table = ds.dataset(tmp_path, format=parquet_format(decryption_config=reading))
    assert (model.predict_proba(table) == model.predict_proba(FRAME)).all()
    assert table.format.default_fragment_scan_options.equals(ds.ParquetFragmentScanOptions())


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("part-00.parquet", FRAME.drop(columns="amount")),
        ("part-00.parquet", FRAME.assign(amount=1)),
        ("part-02.parquet", FRAME.assign(more=1)),
    ],
)
def test_a_dataset_may_be_given_a_schema_that_reconciles_its_files(name, changed, tmp_path):
    write_file(write(tmp_path, FRAME) / name, changed)
    schemas = [pq.read_schema(path) for path in sorted(tmp_path.iterdir())]
    table = ds.dataset(tmp_path, pa.unify_schemas(schemas, promote_options="permissive"))
    models = [quick(BoostedGPClassifier).fit(X, "fraud") for X in (table, table.to_table())]
    assert models[0]._state.model == models[1]._state.model
