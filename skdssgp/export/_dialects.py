"""How each SQL engine spells numbers, text and the steps of a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from .._formula.graph import Node
from .._model.categories import MISSING_TEXTS, NUMBER_PATTERN, spelling
from .._model.features import CategoryFeature, Column, Kind
from .._model.operators import ELEMENTARY, LIMIT
from .._model.temporal import DAY

_TIME_TYPES = {Kind.DATE: "TIMESTAMP", Kind.ZONED: "TIMESTAMPTZ"}
# SQLite takes at most 127 arguments in a call.
_MAX_ARGUMENTS = 100
# A quotient may overflow past this, which PostgreSQL takes for an error.
_MAX_QUOTIENT = 1e300
# The precision of a double: a sum is zero, or at least about this share of its operands.
_EPSILON = 1e-16
# Factors are flushed to zero at this level, so that the product of two cannot underflow.
_FLUSH_LEVEL = 1e-130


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


def category_keys(column: Column) -> list[str]:
    return [category_key(column, code) for code in range(len(column.categories or ()))]


def _signed(literal: str, value: float) -> str:
    """Return a literal in brackets if it is negative, since two minus signs start a comment."""
    return f"({literal})" if value < 0 else literal


class Dialect(ABC):
    """The SQL that most engines share. Each dialect overrides what differs."""

    least = "LEAST"
    greatest = "GREATEST"
    # The function that gives the place of one text in another.
    position = "INSTR"
    # What stops the planner from pasting a step into each of its uses, which is exponential.
    planner_fence = ""
    header = ""
    # What makes a list of a sample, if the dialect averages over lists and not in subqueries.
    sample_list = ""
    _epoch = "epoch({})"

    def __init__(self) -> None:
        self.templates = {
            "add": "{0} + {1}",
            "sub": "{0} - {1}",
            "mul": "{0} * {1}",
            "div": "{0} / {1}",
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
        return _signed(text if "e" in text else text + "e0", value)

    def beside_double(self, value: float, op: str) -> str:
        """Return a plain literal if it is short, as the other operand makes it a double."""
        text = repr(float(value))
        # SQLite's MIN and MAX would hand an integer on, and division would then truncate.
        if op not in ("min", "max"):
            text = text.removesuffix(".0")
        if "e" in text or len(text) > 12:
            return self.number(value)
        return _signed(text, value)

    def text(self, text: str) -> str:
        return _quoted(text, "'")

    def label(self, label: Any) -> str:
        if isinstance(label, str):
            return self.text(label)
        return self.number(label) if isinstance(label, float) else str(label).upper()

    def name_key(self, name: str) -> bytes:
        """Return what the engine compares of a name: here, all but the case of ASCII letters."""
        return name.encode().lower()

    @abstractmethod
    def refusal(self, message: str) -> str:
        """Return a numeric expression that fails with the text of the expression ``message``."""

    @abstractmethod
    def is_not_text(self, cell: str) -> str:
        """Return the condition that the cell's type is a number or a boolean."""

    @abstractmethod
    def as_number(self, cell: str, refusal: str) -> str:
        """Return the cell as a double, or NULL if it is missing or NaN. Other text is an error."""

    @abstractmethod
    def number_in(self, cell: str) -> str:
        """Return the number that a cell is or spells, or NULL."""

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
        """Return a node's operands with any guards that the engine needs."""
        return written

    def clip(self, x: str, low: float, high: float) -> str:
        return f"{self.least}({self.greatest}({x}, {self.number(low)}), {self.number(high)})"

    def largest(self, items: Sequence[str]) -> str:
        while len(items) > 1:
            groups = (items[i : i + _MAX_ARGUMENTS] for i in range(0, len(items), _MAX_ARGUMENTS))
            items = [
                f"{self.greatest}({', '.join(group)})" if len(group) > 1 else group[0]
                for group in groups
            ]
        return items[0]

    def average(self, sample: str, parts: Mapping[str, str], value: str) -> str:
        """Return a value's mean over a sample, whose rows are ``s0`` and gain some named parts."""
        clauses = []
        for name, part in parts.items():
            select = f"SELECT *, {part} AS {name} FROM {sample} AS s0{self.planner_fence}"
            clauses.append(f"{name} AS ({select})")
            sample = name
        steps = f"WITH {', '.join(clauses)} " if clauses else ""
        return f"({steps}SELECT AVG({value}) FROM {sample} AS s0)"

    def leaf(self, node: Node, x: str) -> str:
        """Return a numeric column filled and clipped, or the flag of its missing cells."""
        if node.op == "missing":
            return f"CASE WHEN {x} IS NULL THEN {self.number(1)} ELSE {self.number(0)} END"
        feature = node.value
        fill, low, high = (
            self.beside_double(value, "max") for value in (feature.fill, feature.low, feature.high)
        )
        return f"{self.least}({self.greatest}(COALESCE({x}, {fill}), {low}), {high})"

    def membership(self, codes: Sequence[int], column: Column) -> str:
        """Return what follows the key of a cell's category, to test for some categories."""
        listed = ", ".join(self.text(category_key(column, code)) for code in codes)
        return f"IN ({listed})" if len(codes) > 1 else f"= {listed}"

    def lookup(self, feature: CategoryFeature, x: str, column: Column) -> str:
        """Return the value of a table, from the key of a cell's category."""
        cases = [
            (self.membership(codes, column), value) for value, codes in feature.groups().items()
        ]
        if feature.missing != feature.unseen:
            cases.append(("IS NULL", feature.missing))
        whens = "".join(f" WHEN {x} {test} THEN {self.number(value)}" for test, value in cases)
        return f"CASE{whens} ELSE {self.number(feature.unseen)} END"


class DuckDB(Dialect):
    # DuckDB takes minutes to plan many correlated subqueries.
    sample_list = "(SELECT list(s0) FROM {} AS s0)"

    def refusal(self, message: str) -> str:
        return f"error({message})"

    def is_not_text(self, cell: str) -> str:
        return f"typeof({cell}) <> 'VARCHAR' AND typeof({cell}) NOT LIKE 'ENUM%'"

    def as_number(self, cell: str, refusal: str) -> str:
        return f"NULLIF(CAST({cell} AS DOUBLE), CAST('NaN' AS DOUBLE))"

    def number_in(self, cell: str) -> str:
        text = as_text(cell)
        matches = f"regexp_full_match({text}, '{NUMBER_PATTERN}')"
        return f"CASE WHEN {matches} THEN TRY_CAST({text} AS DOUBLE) END"

    def average(self, sample: str, parts: Mapping[str, str], value: str) -> str:
        for name, part in parts.items():
            sample = f"[struct_insert(s0, {name} := {part}) FOR s0 IN {sample}]"
        return f"list_avg([{value} FOR s0 IN {sample}])"


class SQLite(Dialect):
    least = "MIN"
    greatest = "MAX"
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


class PostgreSQL(Dialect):
    """PostgreSQL takes underflow and overflow for errors, so its operands need guards."""

    position = "STRPOS"
    planner_fence = " OFFSET 0"
    _epoch = "CAST(EXTRACT(EPOCH FROM {}) AS float8)"

    def __init__(self) -> None:
        super().__init__()
        self._resolutions: dict[Node, float] = {}

    def number(self, value: float) -> str:
        return _signed(f"{float(value)!r}::float8", value)

    def text(self, text: str) -> str:
        # An E string means the same whatever standard_conforming_strings is set to.
        prefix = "E" if "\\" in text else ""
        return prefix + super().text(text.replace("\\", "\\\\"))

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
            return _EPSILON * abs(node.value) or 1.0
        if node.op == "lookup":
            feature = node.value
            return _EPSILON * min(abs(value) or 1.0 for value in feature.all_values)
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

    def _flushed(self, x: str, node: Node, level: float) -> tuple[str, float]:
        """Return an operand with tiny values flushed to zero, and its resolution then.

        Adding and subtracting a ``level`` does so, and leaves values 1e17 times as large alone.
        """
        if self._resolution(node) >= 1e-17 * level:
            return x, self._resolution(node)
        shift = self.number(level)
        return f"({x} + {shift} - {shift})", 1e-17 * level

    def _unguarded_resolution(self, node: Node) -> float:
        """Return the resolution of a node that cannot underflow."""
        if node.op in ("log", "cos"):
            # These are never tiny, however small their operand.
            return 1e-52
        if node.op == "exp":
            return _EPSILON * node.low
        numbers = [arg for arg in node.args if arg.op == "number"]
        if node.op in ("add", "sub") and any(number.value for number in numbers):
            return min(map(self._resolution, numbers)) / 10
        least = min(map(self._resolution, node.args))
        return _EPSILON * least if node.op in ELEMENTARY else least

    def operands(self, node: Node, written: list[str]) -> list[str]:
        if node.op == "pow":
            return [self._base(written[0], node.args[1].value), written[1]]
        if node.op == "mul":
            left, of_left = self._flushed(written[0], node.args[0], _FLUSH_LEVEL)
            right, of_right = self._flushed(written[1], node.args[1], _FLUSH_LEVEL)
            self._resolutions[node] = of_left * of_right
            return [left, right]
        if node.op == "div":
            dividend, divisor = written
            if max(-node.low, node.high) > _MAX_QUOTIENT:
                # By a smaller divisor than this, the quotient saturates all the same.
                divisor = self._sized(divisor, LIMIT / _MAX_QUOTIENT, LIMIT)
            largest = max(-node.args[1].low, node.args[1].high)
            dividend, resolution = self._flushed(dividend, node.args[0], _FLUSH_LEVEL * largest)
            self._resolutions[node] = resolution * (_EPSILON / largest)
            return [dividend, divisor]
        self._resolutions[node] = self._unguarded_resolution(node)
        return written


DIALECTS: dict[str, type[Dialect]] = {"sqlite": SQLite, "duckdb": DuckDB, "postgresql": PostgreSQL}
