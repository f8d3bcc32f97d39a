"""Telling a lazy table from one in memory."""

from typing import Any

import narwhals.stable.v2 as nw

from ..._utils.optional import check_version, is_instance, require
from .stream import Stream


def open_stream(X: Any) -> Stream | None:
    """Return ``X`` as a stream, or None if it is no lazy table. Libraries are imported on use."""
    X = X.to_native() if isinstance(X, nw.LazyFrame) else X
    if is_instance(X, "polars", "LazyFrame"):
        check_version("polars")
        from .polars import PolarsStream

        return PolarsStream(X)
    if is_instance(X, "pyarrow.dataset", "Dataset"):
        check_version("pyarrow")
        from .arrow import DatasetStream

        return DatasetStream(X)
    if is_instance(X, "duckdb", "DuckDBPyRelation"):
        check_version("duckdb")
        require("pyarrow", "parquet")
        from .duckdb import RelationStream

        return RelationStream(X)
    if is_instance(X, "dask.dataframe", "DataFrame"):
        check_version("dask")
        from .dask import DaskStream

        return DaskStream(X)
    return None
