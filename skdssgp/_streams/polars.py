"""Streaming a polars LazyFrame."""

import json
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import polars as pl

from .files import parquet_files
from .stream import LocalStream

# polars reads several row groups ahead, which takes a gigabyte if they have a million rows each.
_READ_AHEAD, _LARGE_ROW_GROUP = "POLARS_ROW_GROUP_PREFETCH_SIZE", 2**26


class PolarsStream(LocalStream):
    """A query that polars runs with its streaming engine."""

    def _head(self) -> Any:
        return pl.DataFrame(schema=self.table.collect_schema())

    def _batches(self, columns: Sequence[int], size: int) -> Iterator[Any]:
        # By place, since polars reads some names as patterns.
        query = self.table.select(pl.nth(*columns))
        is_limited = _READ_AHEAD not in os.environ and self._has_large_row_groups()
        # As in polars.Config, the environment holds the setting while the query starts.
        os.environ.update({_READ_AHEAD: "1"} if is_limited else {})
        try:
            batches = query.collect_batches(
                chunk_size=size, maintain_order=True, engine="streaming"
            )
            first = list(islice(batches, 1))
        finally:
            if is_limited:
                os.environ.pop(_READ_AHEAD, None)
        return chain(first, batches)

    def _has_large_row_groups(self) -> bool:
        groups = (group for files in self._scans() for f in files[:1] for group in f.row_groups)
        return any(group.total_byte_size > _LARGE_ROW_GROUP for group in groups)

    def _must_agree(self) -> bool:
        return False  # polars checks for itself, unless it was told not to

    def _scans(self) -> list[list[Any]]:
        # Only the serialised plan has all the paths, and it would hold any frame in memory too.
        with suppress(pl.exceptions.PolarsError):
            if "DF [" in self.table.explain(optimized=False):
                return []
        try:
            with warnings.catch_warnings(action="ignore"):
                plan = json.loads(self.table.serialize(format="json"))
        except pl.exceptions.PolarsError:
            return []
        scans = (own for own in _values(plan, "Scan") if "Parquet" in own.get("scan_type", ()))
        return [parquet_files(_texts(scan.get("sources"))) for scan in scans]


def _children(node: Any) -> list[Any]:
    return list(node.values()) if isinstance(node, dict) else node if isinstance(node, list) else []


def _values(node: Any, key: str) -> Iterator[Any]:
    """Yield the values of a key at any depth of a JSON document."""
    if isinstance(node, dict) and key in node:
        yield node[key]
    else:
        yield from (value for child in _children(node) for value in _values(child, key))


def _texts(node: Any) -> list[str]:
    """Return the texts at any depth of a JSON document."""
    return [node] if isinstance(node, str) else [t for own in _children(node) for t in _texts(own)]
