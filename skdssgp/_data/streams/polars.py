"""Streaming a polars LazyFrame."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from ..._utils.optional import is_older
from .stream import LocalStream

# In a printed plan, a sort and the steps that feed it, which are indented further.
_SORTED = re.compile(r"^( *)SORT BY.*(\n\1 .*)*", re.MULTILINE)
# Steps whose rows the optimiser takes to be in order, even if they come from a join.
_OPAQUE_STEPS = ["UNION", "HCONCAT", "ROW INDEX", *["WITH_COLUMNS"] * is_older("polars", "2")]


class PolarsStream(LocalStream):
    """A query that polars runs with its streaming engine."""

    def _head(self) -> Any:
        return pl.DataFrame(schema=self.table.collect_schema())

    def _batches(self, columns: Sequence[int], size: int) -> Iterator[Any]:
        # By place, since polars reads some names as patterns.
        query = self.table.select(pl.nth(*columns))
        return query.collect_batches(chunk_size=size, maintain_order=True, engine="streaming")

    def has_fixed_order(self) -> bool:
        plan = _SORTED.sub("", self.table.explain(optimized=False))
        after_join, has_join, _ = plan.partition(" JOIN:")
        if "maintain_order: false" in plan:
            return False
        if not has_join:
            return True
        # A plan does not show a join's maintain_order. But the optimiser drops that of a later
        # step if the rows have no order to maintain.
        last_step = self.table.unique(maintain_order=True).explain().partition("\n")[0]
        is_opaque = any(step in after_join for step in _OPAQUE_STEPS)
        return "maintain_order: true" in last_step and not is_opaque
