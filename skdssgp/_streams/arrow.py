"""Streaming a pyarrow Dataset or a DuckDB relation."""

from collections.abc import Iterator, Sequence
from typing import Any

import narwhals.stable.v2 as nw

from .._data.series import can_recode, recoded
from .._utils.optional import require
from .._utils.typing import Indices
from .files import checked_files
from .stream import LocalStream

pa, dataset = require("pyarrow", "parquet"), require("pyarrow.dataset", "parquet")


class ArrowStream(LocalStream):
    """A stream of Arrow batches."""

    @staticmethod
    def take(frame: Any, rows: Indices) -> Any:
        table = frame.to_native().take(rows)
        columns = [
            recoded(c) if pa.types.is_dictionary(c.type) and can_recode(c) else c
            for c in table.columns
        ]
        return nw.from_native(pa.table(columns, table.column_names))


class DatasetStream(ArrowStream):
    """A dataset, which pyarrow scans."""

    def _head(self) -> Any:
        return self.table.schema.empty_table()

    def _batches(self, columns: Sequence[int], size: int) -> Iterator[Any]:
        # As fields, since pyarrow reads a full stop in a name as nesting.
        fields = {name: dataset.field(name) for name in (self.head.names[k] for k in columns)}
        options = {"batch_size": size, "batch_readahead": 2, "fragment_readahead": 2}
        if isinstance(getattr(self.table, "format", None), dataset.ParquetFileFormat):
            # By default whole files are held in memory.
            scan = dataset.ParquetFragmentScanOptions(pre_buffer=False, use_buffered_stream=True)
            options["fragment_scan_options"] = scan
        with checked_files(self.table, fields):
            yield from self.table.to_batches(columns=fields, **options)


class RelationStream(ArrowStream):
    """A query that DuckDB runs."""

    def _head(self) -> Any:
        return self.table.limit(0).to_arrow_reader().schema.empty_table()

    def _batches(self, columns: Sequence[int], size: int) -> Iterator[Any]:
        quoted = ('"' + self.head.names[k].replace('"', '""') + '"' for k in columns)
        with self.table.project(", ".join(quoted)).to_arrow_reader(size) as reader:
            yield from reader
