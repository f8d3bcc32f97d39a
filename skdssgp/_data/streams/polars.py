"""Streaming a polars LazyFrame."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from ..._utils.optional import is_older
from .stream import LocalStream

# The lines of a printed plan that keep the order of the rows, or that go on from another line.
# Any other line, as after a change of wording, counts as losing the order.
_ORDERED_LINE = re.compile(
    r"(\w+ SCAN|DF|PROJECT|ESTIMATED ROWS|SELECT|SELECTION|FILTER|FROM|WITH_COLUMNS|SLICE"
    r"|ROW[ _]INDEX|CACHE|PLAN \d+|(END )?HCONCAT|(END )?\w+ JOIN|(LEFT|RIGHT) PLAN ON)\b"
    r"|(SORT BY |UNIQUE|AGGREGATE|(END )?UNION)\[[^]]*maintain_order: true|(END )?UNION$|\["
)
# The expressions whose values may come in any order.
_UNORDERED_CALL = re.compile(r"\.(unique|value_counts|mode|shuffle|sample|top_k|bottom_k)\(")
_FINAL_SORT = re.compile(r"""SORT BY .*?\[(col\("[^"]*"\)(, col\("[^"]*"\))*)\]$""", re.MULTILINE)
# Steps whose rows the optimiser takes to be in order, even if they come from a join.
_OPAQUE_STEPS = ["SORT", "UNION", "HCONCAT", "ROW INDEX"]
if is_older("polars", "2"):
    _OPAQUE_STEPS.append("WITH_COLUMNS")


def _seems_ordered(query: pl.LazyFrame) -> bool:
    """Return whether the optimiser keeps a later ``maintain_order``, as it does if there is one."""
    last_step = query.unique(maintain_order=True).explain().partition("\n")[0]
    return "maintain_order: true" in last_step


def _joins_keep_order(query: pl.LazyFrame, plan: str) -> bool:
    """Return whether any joins have ``maintain_order``, which a plan does not show."""
    after_join, has_join, _ = plan.partition(" JOIN:")
    if not has_join:
        return True
    if any(step in after_join for step in _OPAQUE_STEPS):
        return False
    # The optimiser is trusted only if it does not take a plain join for an ordered one.
    keys = pl.LazyFrame({"key": [0, 1]})
    return _seems_ordered(query) and not _seems_ordered(keys.join(keys, on="key"))


class PolarsStream(LocalStream):
    """A query that polars runs with its streaming engine."""

    def _head(self) -> Any:
        return pl.DataFrame(schema=self.table.collect_schema())

    def _batches(self, columns: Sequence[int], size: int) -> Iterator[Any]:
        # Columns are chosen by position, since polars reads some names as patterns.
        query = self.table.select(pl.nth(*columns))
        return query.collect_batches(chunk_size=size, maintain_order=True, engine="streaming")

    def has_fixed_order(self) -> bool:
        plan = self.table.explain(optimized=False)
        is_known = all(_ORDERED_LINE.match(line.strip()) for line in plan.splitlines())
        if is_known and not _UNORDERED_CALL.search(plan) and _joins_keep_order(self.table, plan):
            return True
        # Any query has a fixed order if it ends by sorting on columns in which no rows tie.
        sort = _FINAL_SORT.match(plan)
        if not sort:
            return False
        keys = [self.head.names.index(name) for name in re.findall(r'"([^"]*)"', sort[1])]
        is_unique = pl.struct(pl.nth(*keys)).n_unique() == pl.len()
        return self.table.select(is_unique).collect(engine="streaming").item()
