"""Streaming a polars LazyFrame."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from .stream import LocalStream


class PolarsStream(LocalStream):
    """A query that polars runs with its streaming engine."""

    def _head(self) -> Any:
        return pl.DataFrame(schema=self.table.collect_schema())

    def _batches(self, columns: Sequence[int], size: int) -> Iterator[Any]:
        # By place, since polars reads some names as patterns.
        query = self.table.select(pl.nth(*columns))
        return query.collect_batches(chunk_size=size, maintain_order=True, engine="streaming")
