"""How each SQL engine spells numbers, text and the steps of a model."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from .._formula.graph import Node
from .._model.categories import MISSING_TEXTS, NUMBER_PATTERN, spelling
from .._model.features import CategoryFeature, Column, Kind
from .._model.operators import ELEMENTARY, LIMIT
from .._model.temporal import DAY

_TIME_TYPES = {Kind.DATE: "TIMESTAMP", Kind.ZONED: "TIMESTAMPTZ"}
_MAX_QUOTIENT = 1e300


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return mark + text.replace(mark, 2 * mark) + mark


def identifier(name: str) -> str:
    return _quoted(name, '"')


def as_text(cell: str) -> str:
    return f"CAST({cell} AS TEXT)"


def category_key(column: Column, code: int) -> str:
    """Return the text by which a query knows a category: in lower case, where that is safe.

    Engines differ in how they fold the letters outside ASCII.
    """
    text = spelling((column.categories or ())[code])
    is_safe = text.isascii() and column.index.caseless.get(text.lower()) == code
    return text.lower() if is_safe else text


class DuckDB:
    """DuckDB's spelling of SQL. The other dialects override what differs."""

    least, greatest = "LEAST", "GREATEST"
    # The function that gives the place of one text in another.
    position = "INSTR"
    # What stops the planner from pasting a step into each of its uses, which is exponential.
    planner_fence = ""
    header = ""
    # A sample as a list to average over, since many correlated subqueries take minutes to plan.
    sample_list = "(SELECT list(s0) FROM {} AS s0)"
    _epoch = "epoch({})"

    def __init__(self) -> None:
        self.templates = {
            **{"add": "{0} + {1}", "sub": "{0} - {1}", "mul": "{0} * {1}", "div": "{0} / {1}"},
            "min": self.least + "({0}, {1})",
            "max": self.greatest + "({0}, {1})",
            "abs": "ABS({0})",
            "pow": "POWER({0}, {1})",
            **{name: name.upper() + "({0})" for name in ELEMENTARY},
            "log": "LN({0})",
            "above": "{0} > {1}",
            "choose": "CASE WHEN {0} THEN {1} ELSE {2} END",
            "nonzero": f"COALESCE(NULLIF({{0}}, 0), {self.number(1)})",
        }

    def number(self, value: float) -> str:
        """Return a literal with an exponent, so that it is neither an integer nor a decimal."""
        text = repr(float(value)).removesuffix(".0")
        text = text if "e" in text else text + "e0"
        return f"({text})" if value < 0 else text

    def beside_double(self, value: float, op: str) -> str:
        """Return a plain literal if it is short, as the other operand makes it a double."""
        # SQLite's MIN and MAX would hand an integer on, and division would then truncate.
        text = repr(float(value)).removesuffix("" if op in ("min", "max") else ".0")
        if "e" in text or len(text) > 12:
            return self.number(value)
        return f"({text})" if value < 0 else text

    def text(self, text: str) -> str:
        return _quoted(text, "'")

    def label(self, label: Any) -> str:
        if isinstance(label, str):
            return self.text(label)
        return self.number(label) if isinstance(label, float) else str(label).upper()

    def name_key(self, name: str) -> bytes:
        """Return what the engine compares of a name: here, all but the case of ASCII letters."""
        return name.encode().lower()

    def refusal(self, message: str) -> str:
        """Return a numeric expression that fails with the text of the expression ``message``."""
        return f"error({message})"

    def is_not_text(self, cell: str) -> str:
        """Return the condition that the cell's type is a number or a boolean."""
        return f"typeof({cell}) <> 'VARCHAR' AND typeof({cell}) NOT LIKE 'ENUM%'"

    def as_number(self, cell: str, refusal: str) -> str:
        """Return the cell as a double, or NULL if it is missing or NaN. Other text is an error."""
        return f"NULLIF(CAST({cell} AS DOUBLE), CAST('NaN' AS DOUBLE))"

    def number_in(self, cell: str) -> str:
        """Return the number that a cell is or spells, or NULL."""
        text = as_text(cell)
        matches = f"regexp_full_match({text}, '{NUMBER_PATTERN}')"
        return f"CASE WHEN {matches} THEN TRY_CAST({text} AS DOUBLE) END"

    def seconds(self, text: str, kind: Kind) -> str:
        """Return the seconds of a date or a duration that is given as text."""
        if kind is not Kind.DURATION:
            return self._epoch.format(f"CAST({text} AS {_TIME_TYPES[kind]})")
        interval = f"CAST(REPLACE({text}, '+', '') AS INTERVAL)"  # pandas writes "-1 days +23:00"
        # The engine's year has 365.25 days, and the estimator's has twelve months of 30 days.
        excess = f"EXTRACT(YEAR FROM {interval}) * INTERVAL '5 days 6 hours'"
        return self._epoch.format(f"({interval} - {excess})")

    def is_duration(self, text: str) -> str:
        """Return the condition that a text has a unit of time, unlike a bare number."""
        return " OR ".join(f"{text} LIKE '%{unit}%'" for unit in (":", "day", "mon", "year"))

    def stored_seconds(self, cell: str) -> str:
        """Return the WHEN clauses for durations that are stored as numbers."""
        return ""

    def operands(self, node: Node, written: list[str]) -> list[str]:
        return written

    def clip(self, x: str, low: float, high: float) -> str:
        return f"{self.least}({self.greatest}({x}, {self.number(low)}), {self.number(high)})"

    def largest(self, items: Sequence[str]) -> str:
        while len(items) > 1:  # SQLite takes at most 127 arguments
            groups = (items[i : i + 100] for i in range(0, len(items), 100))
            items = [f"{self.greatest}({', '.join(g)})" if len(g) > 1 else g[0] for g in groups]
        return items[0]

    def average(self, sample: str, parts: Mapping[str, str], value: str) -> str:
        """Return a value's mean over a sample, whose rows are ``s0`` and gain some named parts."""
        for name, part in parts.items():
            sample = f"[struct_insert(s0, {name} := {part}) FOR s0 IN {sample}]"
        return f"list_avg([{value} FOR s0 IN {sample}])"

    def leaf(self, node: Node, x: str) -> str:
        """Return a numeric column filled and clipped, or the flag of its missing cells."""
        f = node.value
        number = partial(self.beside_double, op="max")
        if node.op == "missing":
            return f"CASE WHEN {x} IS NULL THEN {self.number(1)} ELSE {self.number(0)} END"
        filled = f"COALESCE({x}, {number(f.fill)})"
        return f"{self.least}({self.greatest}({filled}, {number(f.low)}), {number(f.high)})"

    def membership(self, codes: Sequence[int], column: Column) -> str:
        """Return what follows the key of a cell's category, to test for some categories."""
        listed = ", ".join(self.text(category_key(column, code)) for code in codes)
        return f"IN ({listed})" if len(codes) > 1 else f"= {listed}"

    def lookup(self, f: CategoryFeature, x: str, column: Column) -> str:
        """Return the value of a table, from the key of a cell's category."""
        cases = [(self.membership(codes, column), value) for value, codes in f.groups().items()]
        cases += [("IS NULL", f.missing)] * (f.missing != f.unseen)
        whens = "".join(f" WHEN {x} {test} THEN {self.number(value)}" for test, value in cases)
        return f"CASE{whens} ELSE {self.number(f.unseen)} END"


class _WithSubqueries(DuckDB):
    """A dialect that averages over a sample in a subquery."""

    sample_list = ""

    def average(self, sample: str, parts: Mapping[str, str], value: str) -> str:
        clauses = []
        for name, part in parts.items():
            select = f"SELECT *, {part} AS {name} FROM {sample} AS s0{self.planner_fence}"
            clauses.append(f"{name} AS ({select})")
            sample = name
        steps = f"WITH {', '.join(clauses)} " if clauses else ""
        return f"({steps}SELECT AVG({value}) FROM {sample} AS s0)"


class SQLite(_WithSubqueries):
    least, greatest = "MIN", "MAX"
    planner_fence = " LIMIT -1 OFFSET 0"

    header = "-- Needs SQLite's math and JSON functions, which are build options.\n"

    def refusal(self, message: str) -> str:
        # Outside triggers, only a bad JSON path fails with a text of one's own.
        return f"json_extract('{{}}', {message})"

    def is_not_text(self, cell: str) -> str:
        return f"typeof({cell}) <> 'text'"

    def as_number(self, cell: str, refusal: str) -> str:
        # A cast alone would read any text as a number. The CSV import keeps empty cells as text.
        real = f"CAST({cell} AS REAL)"
        missing = ", ".join(map(self.text, MISSING_TEXTS))
        return (
            f"CASE WHEN {self.is_not_text(cell)} OR {real} = {cell} THEN {real} "
            f"WHEN TRIM({cell}) NOT IN ({missing}) THEN {refusal} END"
        )

    def number_in(self, cell: str) -> str:
        return f"CASE WHEN CAST({cell} AS REAL) = {cell} THEN CAST({cell} AS REAL) END"

    def seconds(self, text: str, kind: Kind) -> str:
        days = ""
        if kind is Kind.DURATION:
            has_days = f"{text} LIKE '%day%'"
            clock = f"SUBSTR({text}, INSTR({text}, 'day') + 3)"
            days = f"({has_days}) * CAST({text} AS INTEGER) * {DAY} + "
            text = (
                f"'1970-01-01 ' || CASE WHEN {has_days} THEN LTRIM({clock}, 's, +') ELSE {text} END"
            )
        # The date functions keep only milliseconds, so the fraction is read apart.
        rest = f"SUBSTR({text}, 20)"
        whole = f"strftime('%s', SUBSTR({text}, 1, 19) || LTRIM({rest}, '.0123456789'))"
        microseconds = f"CAST(CAST('0' || {rest} AS REAL) * 1e6 + 1e-4 AS INTEGER)"
        return f"(({days}{whole}) * 1000000 + {microseconds}) / 1e6"

    def is_duration(self, text: str) -> str:
        # `seconds` would take a leading number of months or years for the days.
        has_months = f"{text} LIKE '%mon%' OR {text} LIKE '%year%'"
        return f"({text} LIKE '%:%' OR {text} LIKE '%day%') AND NOT ({has_months})"

    def stored_seconds(self, cell: str) -> str:
        # There is no type for durations. Integers are refused: pandas writes them in several units.
        return f"WHEN typeof({cell}) = 'real' THEN {cell} "


class PostgreSQL(_WithSubqueries):
    position = "STRPOS"
    planner_fence = " OFFSET 0"
    _epoch = "CAST(EXTRACT(EPOCH FROM {}) AS float8)"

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

    def name_key(self, name: str) -> bytes:
        return name.encode()[:63].decode(errors="ignore").encode()

    def refusal(self, message: str) -> str:
        return f"CAST({message} AS float8)"

    def is_not_text(self, cell: str) -> str:
        return f"(SELECT typcategory IN ('N', 'B') FROM pg_type WHERE oid = pg_typeof({cell}))"

    def as_number(self, cell: str, refusal: str) -> str:
        return f"NULLIF(CAST({cell} AS float8), 'NaN')"

    def number_in(self, cell: str) -> str:
        text = as_text(cell)
        return f"CASE WHEN {text} ~ '^{NUMBER_PATTERN}$' THEN CAST({text} AS float8) END"

    def _resolution(self, node: Node) -> float:
        """Return about the least size that the node can have, other than zero; 0 if unbounded."""
        if node.op == "number":
            return 1e-16 * abs(node.value) or 1.0
        if node.op == "lookup":
            f = node.value
            return 1e-16 * min(abs(value) or 1.0 for value in (*f.values, f.missing, f.unseen))
        return 1.0 if node.op == "missing" else self._resolutions.get(node, 0.0)

    def _sized(self, x: str, least: float, most: float) -> str:
        """Return a number that is not zero, with its sign, and its size clipped."""
        return f"(SIGN({x}) * {self.clip(f'ABS({x})', least, most)})"

    def _base(self, x: str, exponent: float) -> str:
        """Return a base whose power is zero or from 1e-290 to 1e290, as others are errors."""
        if -0.9 <= exponent <= 1:
            return x
        bound = 10 ** min(-290 / exponent, 300)
        if exponent < 0:
            return self._sized(x, 1 / bound, min(bound, LIMIT))
        return f"CASE WHEN ABS({x}) > {self.number(bound)} THEN {x} ELSE {self.number(0)} END"

    def operands(self, node: Node, written: list[str]) -> list[str]:
        """Return the operands with tiny values flushed to zero, since underflow is an error.

        Adding and subtracting 1e-130 does so, and leaves any value above 1e-113 as it was.
        """
        resolutions = [self._resolution(arg) for arg in node.args]
        written = list(written)
        if node.op == "pow":
            return [self._base(written[0], node.args[1].value), written[1]]
        if node.op in ("log", "cos"):  # these are never tiny, however small their operand
            self._resolutions[node] = 1e-52
            return written
        if node.op == "exp":
            self._resolutions[node] = 1e-16 * node.low
            return written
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
                else min(resolutions) * (1e-16 if node.op in ELEMENTARY else 1)
            )
            return written
        if node.op == "div" and max(-node.low, node.high) > _MAX_QUOTIENT:
            # Overflow is an error too. By a smaller divisor, the quotient saturates all the same.
            written[1] = self._sized(written[1], LIMIT / _MAX_QUOTIENT, LIMIT)
        divisor = max(-node.args[1].low, node.args[1].high) if node.op == "div" else 1.0
        level = 1e-130 * divisor
        for place in range(1 if node.op == "div" else 2):
            if resolutions[place] < 1e-17 * level:
                shift = self.number(level)
                written[place] = f"({written[place]} + {shift} - {shift})"
                resolutions[place] = 1e-17 * level
        self._resolutions[node] = resolutions[0] * (
            1e-16 / divisor if node.op == "div" else resolutions[1]
        )
        return written


DIALECTS = {"sqlite": SQLite, "duckdb": DuckDB, "postgresql": PostgreSQL}
