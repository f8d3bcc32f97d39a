"""Sends a pandas frame through each library or database, as a user's data would go."""

import datetime
import io
import os
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import psycopg
import pyarrow as pa
import pytest

from skdssgp import export


def python_rows(X):
    """The rows as plain Python objects, with None for missing cells."""

    def plain(cell):
        if pd.isna(cell):
            return None
        if isinstance(cell, pd.Timestamp | pd.Timedelta):
            return cell.to_pydatetime() if isinstance(cell, pd.Timestamp) else cell.to_pytimedelta()
        return str(cell) if isinstance(cell, pd.Interval) else cell

    return list(zip(*([plain(cell) for cell in X[name].tolist()] for name in X), strict=True))


def _scores(cursor):
    names = [column[0] for column in cursor.description]
    return np.array([row[names.index("score")] for row in cursor.fetchall()])


def _fetched(cursor):
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


@contextmanager
def in_sqlite(X):
    """As pandas writes it, except for what pandas cannot write or writes in no known unit."""
    objects = (Decimal, pd.Interval, pd.Timedelta)
    as_text = [n for n in X if any(isinstance(cell, objects) for cell in X[n].tolist())]
    X = X.assign(**{n: [None if pd.isna(c) else str(c) for c in X[n].tolist()] for n in as_text})
    with closing(sqlite3.connect(":memory:")) as connection:
        X.to_sql("data", connection, index=False)
        yield connection


@contextmanager
def in_duckdb(X):
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'America/Denver'")
        # DuckDB fails on a dictionary of structs, which is how Arrow holds intervals.
        columns = [
            c.combine_chunks().dictionary_decode() if pa.types.is_dictionary(c.type) else c
            for c in pa.table(X).columns
        ]
        connection.register("data", pa.table(columns, list(X)))
        yield connection


@contextmanager
def in_duckdb_from_csv(X):
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        X.to_csv(path := Path(folder, "data.csv"), index=False)
        connection.read_csv(str(path), header=True).create("data")
        yield connection


@contextmanager
def in_postgresql(X, types=None):
    """Text is in CHAR(n), unless `types` says otherwise."""
    if "SKDSSGP_TEST_POSTGRES" not in os.environ:
        pytest.skip("no PostgreSQL server: set SKDSSGP_TEST_POSTGRES to a connection string")
    usual = {str: "char(30)", bool: "boolean", int: "bigint", float: "float8", Decimal: "numeric"}
    usual |= {datetime.date: "date", datetime.time: "time", datetime.timedelta: "interval"}

    def type_of(name, cells):
        cell = next((cell for cell in cells if cell is not None), 0.0)
        if isinstance(cell, datetime.datetime):
            return "timestamptz" if cell.tzinfo else "timestamp"
        return "real" if X[name].dtype == np.float32 else usual[type(cell)]

    rows = python_rows(X)
    found = {n: type_of(n, cells) for n, cells in zip(X, zip(*rows, strict=True), strict=True)}
    declarations = ", ".join(f'"{n}" {kind}' for n, kind in (found | (types or {})).items())
    with psycopg.connect(os.environ["SKDSSGP_TEST_POSTGRES"]) as connection:
        connection.execute("SET TimeZone = 'Asia/Kolkata'")
        connection.execute(f"CREATE TEMP TABLE data ({declarations})")
        with connection.cursor().copy("COPY data FROM STDIN") as copying:
            for row in rows:
                copying.write_row(row)
        yield connection


DATABASES = {
    "sqlite": (in_sqlite, "sqlite"),
    "duckdb": (in_duckdb, "duckdb"),
    "duckdb from csv": (in_duckdb_from_csv, "duckdb"),
    "postgresql": (in_postgresql, "postgresql"),
}
SQL_ERRORS = sqlite3.Error, duckdb.Error, psycopg.Error


def sql_scores(database, model, X):
    """The scores of the exported query."""
    opened, dialect = DATABASES[database]
    with opened(X) as connection:
        return _scores(connection.execute(export.to_sql(model, dialect=dialect)))


def _read_back(opened):
    def read(X):
        with opened(X) as connection:
            if isinstance(connection, duckdb.DuckDBPyConnection):
                return connection.table("data").to_arrow_table()
            return _fetched(connection.execute("SELECT * FROM data"))

    return read


def _csv(X):
    return io.BytesIO(X.to_csv(index=False).encode())


READERS = {
    "pandas": lambda X: X,
    "objects": lambda X: X.astype(object),
    "records": lambda X: X.to_dict("records"),
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
    "csv as text": lambda X: pd.read_csv(_csv(X), dtype=str),
    "csv in pandas": lambda X: pd.read_csv(_csv(X), dtype_backend="numpy_nullable"),
    "csv in polars": lambda X: pl.read_csv(_csv(X), infer_schema_length=None),
    **{f"from {name}": _read_back(opened) for name, (opened, _) in DATABASES.items()},
}
