"""Streaming a DuckDB relation."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import duckdb

from ..._utils.optional import is_older
from .arrow import ArrowStream

# The operators that keep the order of the rows. Any other counts as losing it.
_ORDERED = {
    *("PROJECTION", "FILTER", "LIMIT", "STREAMING_LIMIT", "STREAMING_WINDOW", "UNNEST", "UNION"),
    *("SEQ_SCAN", "TABLE_SCAN", "PARQUET_SCAN", "PANDAS_SCAN", "ARROW_SCAN", "COLUMN_DATA_SCAN"),
    *("READ_PARQUET", "READ_CSV", "READ_CSV_AUTO", "READ_JSON", "READ_JSON_AUTO"),
    *("POSITIONAL_SCAN", "POSITIONAL_JOIN", "RANGE", "GENERATE_SERIES", "EMPTY_RESULT"),
}
_SORT_KEY = r"""(\w+|"[^"]+")(?:\s+(?:ASC|DESC))?(?:\s+NULLS\s+(?:FIRST|LAST))?"""
_FINAL_SORT = re.compile(
    rf"\bORDER\s+BY\s+({_SORT_KEY}(\s*,\s*{_SORT_KEY})*)[\s;]*\Z", re.IGNORECASE
)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class RelationStream(ArrowStream):
    """A query that DuckDB runs."""

    def _head(self) -> Any:
        return self.table.limit(0).arrow().schema.empty_table()

    def _batches(self, columns: Sequence[int], size: int) -> Iterator[Any]:
        quoted = (_quoted(self.head.names[k]) for k in columns)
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
        operators = self._operators()
        if "ORDER_BY" in operators:
            return self._ends_in_unique_sort()
        if not operators or not _ORDERED.issuperset(operators):
            return False
        setting = "count(*), current_setting('preserve_insertion_order')"
        # A relation does not give its connection, so the setting is read by a query on it.
        return self.table.limit(0).aggregate(setting).fetchall()[0][1]

    def _ends_in_unique_sort(self) -> bool:
        """Return whether the query ends by sorting on columns of its own, in which no rows tie."""
        sort = _FINAL_SORT.search(self.table.sql_query())
        if not sort:
            return False
        keys = [key.strip('"') for key in re.findall(_SORT_KEY, sort[1], re.IGNORECASE)]
        if not set(keys) <= set(self.head.names):
            return False
        listed = ", ".join(map(_quoted, keys))
        return self.table.aggregate(f"count(*) = count(DISTINCT row({listed}))").fetchall()[0][0]

    def _operators(self) -> list[str]:
        """Return the names of the operators in the query's plan."""
        if not is_older("duckdb", "2"):
            return re.findall(r'"name": "(.*)"', self.table.explain(format="json"))
        if not duckdb.__jupyter__:
            # A name is on the line under the top of its box.
            lines = re.findall(
                r"\N{BOX DRAWINGS LIGHT DOWN AND RIGHT}.*\n(.*)", self.table.explain()
            )
            return re.findall(r"\w+", " ".join(lines))
        # In a notebook, DuckDB 1 displays the plan and does not return it.
        from IPython.utils.capture import capture_output

        with capture_output(stdout=False, stderr=False) as captured:
            self.table.explain()
        return re.findall(r'class="title">\s*(\w+)', captured.outputs[0].data["text/html"])
