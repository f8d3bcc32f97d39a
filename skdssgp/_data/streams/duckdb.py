"""Streaming a DuckDB relation."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import duckdb

from ..._utils.optional import is_older
from .arrow import ArrowStream

# The operators of a plan that sort rows, and those that lose their order.
_SORTS = r"\bORDER_BY\b|\bTOP_N\b"
_SHUFFLES = r"(?<!POSITIONAL)_JOIN\b|CROSS_PRODUCT|_GROUP_BY|_AGGREGATE\b|\bWINDOW\b|_SAMPLE\b"


class RelationStream(ArrowStream):
    """A query that DuckDB runs."""

    def _head(self) -> Any:
        return self.table.limit(0).arrow().schema.empty_table()

    def _batches(self, columns: Sequence[int], size: int) -> Iterator[Any]:
        quoted = ('"' + self.head.names[k].replace('"', '""') + '"' for k in columns)
        n_rows = 0
        with self.table.project(", ".join(quoted)).arrow(size) as reader:
            for batch in reader:
                n_rows += batch.num_rows
                yield batch
        # DuckDB 1 ends a result without an error if its connection runs another query. It can have
        # done so only after a full batch.
        may_be_cut = n_rows and not n_rows % size and is_older("duckdb", "2")
        if may_be_cut and n_rows < len(self.table):
            raise RuntimeError(
                f"DuckDB stopped after {n_rows} rows, because its connection ran another query. "
                "Run other queries on connection.cursor() until the table has been read."
            )

    def has_fixed_order(self) -> bool:
        if last := re.search(f"(?P<sort>{_SORTS})|{_SHUFFLES}", self._plan()):
            return bool(last["sort"])
        setting = "count(*), current_setting('preserve_insertion_order')"
        return self.table.limit(0).aggregate(setting).fetchall()[0][1]

    def _plan(self) -> str:
        """Return the operators of the query as text, from the last to the first."""
        if not is_older("duckdb", "2"):
            lines = self.table.explain(format="json").splitlines()
            return "\n".join(sorted(lines, key=lambda line: len(line) - len(line.lstrip())))
        if not duckdb.__jupyter__:
            return self.table.explain()
        # In a notebook, DuckDB 1 displays the plan and does not return it.
        from IPython.utils.capture import capture_output

        with capture_output(stdout=False, stderr=False) as captured:
            self.table.explain()
        return captured.outputs[0].data["text/html"]
