"""Streaming Arrow batches, and a pyarrow Dataset."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa
from pyarrow import dataset

from ..._utils.typing import Indices
from ..series import can_recode, recoded
from .files import checked_files, with_widest_floats
from .stream import LocalStream


class ArrowStream(LocalStream):
    """A stream of Arrow batches."""

    @staticmethod
    def take(frame: Any, rows: Indices) -> Any:
        table = frame.to_native().take(rows)
        columns = table.columns
        for k, column in enumerate(columns):
            # A dictionary would keep the values of all the batch's rows in memory.
            if pa.types.is_dictionary(column.type) and can_recode(column):
                columns[k] = recoded(column)
        return nw.from_native(pa.table(columns, table.column_names))


class DatasetStream(ArrowStream):
    """A dataset, which pyarrow scans."""

    def __init__(self, table: Any) -> None:
        super().__init__(with_widest_floats(table))

    def _head(self) -> Any:
        return self.table.schema.empty_table()

    def _batches(self, columns: Sequence[int], size: int) -> Iterator[Any]:
        names = [self.head.names[k] for k in columns]
        # Columns are given as fields, since pyarrow reads a full stop in a name as nesting.
        fields = {name: dataset.field(name) for name in names}
        with checked_files(self.table, fields), _without_pre_buffering(self.table):
            for batch in self.table.to_batches(
                columns=fields, batch_size=size, batch_readahead=2, fragment_readahead=2
            ):
                yield batch
                # Arrow keeps about as much freed memory as it has read ahead. Giving that back
                # takes time, and is needed only beside the batches of several threads.
                if self.n_threads > 1:
                    pa.default_memory_pool().release_unused()


@contextmanager
def _without_pre_buffering(table: Any) -> Iterator[None]:
    """Keep pyarrow from holding whole Parquet files, unless the dataset has options of its own.

    The dataset's options are changed in place, since a copy would lose any keys for decryption.
    """
    is_parquet = isinstance(getattr(table, "format", None), dataset.ParquetFileFormat)
    options: Any = table.format.default_fragment_scan_options if is_parquet else None
    if not (options and options.equals(dataset.ParquetFragmentScanOptions())):
        yield
        return
    before = options.pre_buffer, options.use_buffered_stream
    options.pre_buffer = False
    options.use_buffered_stream = True
    try:
        yield
    finally:
        options.pre_buffer, options.use_buffered_stream = before
