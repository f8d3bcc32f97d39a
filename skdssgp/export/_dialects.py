"""How each SQL engine spells numbers, text and the steps of a model."""

from typing import Any

from .._formula.graph import Node
from .._model.features import Column
from .._model.operators import DIVISION_GUARD


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return mark + text.replace(mark, 2 * mark) + mark


def identifier(name: str) -> str:
    return _quoted(name, '"')


class DuckDB:
    """DuckDB's spelling of SQL. The other dialects override what differs."""

    least, greatest = "LEAST", "GREATEST"
    # What stops the planner from pasting a step into each of its uses, which is exponential.
    planner_fence = ""

    def __init__(self) -> None:
        self.templates = {
            **{"add": "{0} + {1}", "sub": "{0} - {1}", "mul": "{0} * {1}", "div": "{0} / {1}"},
            "min": self.least + "({0}, {1})",
            "max": self.greatest + "({0}, {1})",
            "abs": "ABS({0})",
            "tanh": "TANH({0})",
            "above": "{0} > {1}",
            "choose": "CASE WHEN {0} THEN {1} ELSE {2} END",
            "nonzero": f"CASE WHEN ABS({{0}}) > {self.number(DIVISION_GUARD)} THEN {{0}} "
            f"ELSE {self.number(1)} END",
        }

    def number(self, value: float) -> str:
        """Return a literal with an exponent, so that it is neither an integer nor a decimal."""
        text = repr(float(value)).removesuffix(".0")
        text = text if "e" in text else text + "e0"
        return f"({text})" if value < 0 else text

    def text(self, text: str) -> str:
        return _quoted(text, "'")

    def label(self, label: Any) -> str:
        if isinstance(label, str):
            return self.text(label)
        return self.number(label) if isinstance(label, float) else str(label).upper()

    def as_number(self, cell: str, column: Column) -> str:
        """Return the cell as a double, or NULL if it is missing or NaN."""
        return f"NULLIF(CAST({cell} AS DOUBLE), CAST('NaN' AS DOUBLE))"

    def operands(self, node: Node, written: list[str]) -> list[str]:
        return written

    def clip(self, x: str, low: float, high: float) -> str:
        return f"{self.least}({self.greatest}({x}, {self.number(low)}), {self.number(high)})"

    def leaf(self, node: Node, cell: str, column: Column) -> str:
        """Return the expression that reads a feature from a cell."""
        f, x, number = node.value, self.as_number(cell, column), self.number
        if node.op == "input":
            return self.clip(f"COALESCE({x}, {number(f.fill)})", f.low, f.high)
        if node.op == "missing":
            return f"CASE WHEN {x} IS NULL THEN {number(1)} ELSE {number(0)} END"
        categories: Any = column.categories
        write: Any = number
        if not categories:
            x = cell
        elif column.is_text:
            x, write = f"CAST({cell} AS TEXT)", self.text
        pairs = zip(categories, f.values, strict=True)
        cases = "".join(f" WHEN {write(c)} THEN {number(v)}" for c, v in pairs if v != f.unseen)
        known = f"CASE {x}{cases} ELSE {number(f.unseen)} END" if cases else number(f.unseen)
        return f"CASE WHEN {x} IS NULL THEN {number(f.missing)} ELSE {known} END"


class SQLite(DuckDB):
    least, greatest = "MIN", "MAX"
    planner_fence = " LIMIT -1 OFFSET 0"

    def as_number(self, cell: str, column: Column) -> str:
        # Its CSV import keeps an empty cell as empty text, which would be cast to zero.
        return f"CAST(NULLIF({cell}, '') AS REAL)"


class PostgreSQL(DuckDB):
    planner_fence = " OFFSET 0"

    def __init__(self) -> None:
        super().__init__()
        self._resolutions: dict[Node, float] = {}

    def number(self, value: float) -> str:
        text = f"{float(value)!r}::float8"
        return f"({text})" if value < 0 else text

    def text(self, text: str) -> str:
        # An E string means the same whatever standard_conforming_strings is set to.
        return (
            "E" + super().text(text.replace("\\", "\\\\")) if "\\" in text else super().text(text)
        )

    def as_number(self, cell: str, column: Column) -> str:
        cell = f"CAST({cell} AS integer)" if column.boolean else cell
        return f"NULLIF(CAST({cell} AS float8), 'NaN')"

    def _resolution(self, node: Node) -> float:
        """Return about the least size that the node can have, other than zero; 0 if unbounded."""
        if node.op == "number":
            return 1e-16 * abs(node.value) or 1.0
        if node.op == "lookup":
            f = node.value
            return 1e-16 * min(abs(value) or 1.0 for value in (*f.values, f.missing, f.unseen))
        return 1.0 if node.op == "missing" else self._resolutions.get(node, 0.0)

    def operands(self, node: Node, written: list[str]) -> list[str]:
        """Return the operands with tiny values flushed to zero, since underflow is an error.

        Adding and subtracting 1e-130 does so, and leaves any value above 1e-113 as it was.
        """
        resolutions, written = [self._resolution(arg) for arg in node.args], list(written)
        if node.op not in ("mul", "div"):
            is_shift = node.op in ("add", "sub") and any(
                a.op == "number" and a.value for a in node.args
            )
            shifts = [
                resolution
                for a, resolution in zip(node.args, resolutions, strict=True)
                if a.op == "number"
            ]
            self._resolutions[node] = (
                min(shifts) / 10
                if is_shift
                else min(resolutions) * (1e-16 if node.op == "tanh" else 1)
            )
            return written
        divisor = max(-node.args[1].low, node.args[1].high) if node.op == "div" else 1.0
        level = 1e-130 * divisor
        for place in range(1 if node.op == "div" else 2):
            if resolutions[place] < 1e-17 * level:
                shift = self.number(level)
                written[place], resolutions[place] = (
                    f"({written[place]} + {shift} - {shift})",
                    1e-17 * level,
                )
        self._resolutions[node] = resolutions[0] * (
            1e-16 / divisor if node.op == "div" else resolutions[1]
        )
        return written


DIALECTS = {"sqlite": SQLite, "duckdb": DuckDB, "postgresql": PostgreSQL}
