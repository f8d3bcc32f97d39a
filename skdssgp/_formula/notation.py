"""Writing the nodes of a formula with as few brackets as they need."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from .._model.features import MAX_UNGROUPED, CategoryFeature, Column, Kind
from .._model.temporal import time_literal
from .._utils.decimals import significant
from .folding import LinearForm, Membership
from .graph import Node
from .pieces import FIRST, LAST, Span
from .readable import FoldedModel, is_plain
from .times import time_kind, time_shift

# How tightly a text binds, from the loosest up.
SUM, PRODUCT, POWER, ATOM = range(4)
# A text, and how tightly it binds.
Written = tuple[str, int]


def signed(value: float, size: str) -> str:
    """Return an addend such as ``- 2 * x``, given a value of its sign and the text of its size."""
    return f"{'-' if value < 0 else '+'} {size}"


def _sum_of(addends: Iterable[str]) -> str:
    """Return the sum of some `signed` addends."""
    sign, text = " ".join(addends).split(" ", 1)
    return f"-{text}" if sign == "-" else text


class Notation:
    """Writes nodes as plain text that reads as Python. Other notations override its methods."""

    times = " * "
    digits = 10

    def __init__(
        self, columns: Sequence[Column], nodes: Sequence[Node], names: Mapping[Node, str]
    ) -> None:
        self.columns = columns
        self.names = names
        self._written: dict[Node, Written] = {}
        for node in nodes:
            self._written[node] = self._write(node)

    @classmethod
    def of(cls, formula: FoldedModel) -> Self:
        """Return the notation of a whole formula."""
        return cls(formula.model.columns, formula.nodes, formula.names)

    def definition(self, node: Node) -> str:
        """Return the node written out, even if it has a name."""
        return self._written[node][0]

    def _reference(self, node: Node) -> Written:
        """Return the node's name, or else its text."""
        return (self.name(self.names[node]), ATOM) if node in self.names else self._written[node]

    def _in_context(self, written: Written, context: int) -> str:
        text, binding = written
        return text if binding >= context else self.bracket(text)

    def use(self, node: Node, context: int = SUM) -> str:
        """Return the node's name or text, bracketed if it binds less tightly than ``context``."""
        return self._in_context(self._reference(node), context)

    def scaled(self, coefficient: float, node: Node) -> str:
        """Return the coefficient's absolute value times the node; the caller writes the sign."""
        size = self.coefficient(abs(coefficient))
        factor = self.use(node, PRODUCT)
        return factor if size == "1" else size + self.times + factor

    def addend(self, coefficient: float, node: Node) -> str:
        """Return a coefficient times a node, after a plus or a minus."""
        return signed(coefficient, self.scaled(coefficient, node))

    def _sum(self, node: Node) -> str:
        *coefficients, constant = node.value
        first = node.args[0]
        shift = time_shift(node, self.columns)
        if shift is not None:
            x = self.use(first)
            time = self.value(first, shift)
            return f"{x} - {time}" if coefficients[0] > 0 else f"{time} - {x}"
        addends = list(map(self.addend, coefficients, node.args))
        if constant:
            # The shift of a column is written in full, as a threshold is.
            is_shift = len(node.args) == 1 and first.op == "input"
            write = self.number if is_shift else self.coefficient
            place = 0 if coefficients[0] < 0 < constant else len(addends)
            addends.insert(place, signed(constant, write(abs(constant))))
        return _sum_of(addends)

    def linear(self, form: LinearForm) -> str:
        """Return a constant and then some weighted nodes."""
        addends = [self.addend(coefficient, node) for node, coefficient in form.parts.items()]
        if form.constant or not addends:
            return " ".join([self.coefficient(form.constant), *addends])
        return _sum_of(addends)

    def _write(self, node: Node) -> Written:
        match node.op, node.args:
            case "number", _:
                return self.coefficient(node.value), ATOM if node.value >= 0 else SUM
            case "input" | "lookup", _:
                return self.column(node.value.column), ATOM
            case "missing", _:
                return self.absence(node.value.column), ATOM
            case "member", _:
                return self.condition(self.membership(node.value)), ATOM
            case "test", (a,):
                sign, threshold = node.value
                comparison = self.comparison(self.use(a), sign, self.value(a, threshold))
                return self.condition(comparison), ATOM
            case "within", (a,):
                return self.condition(self.within(a.value.column, node.value)), ATOM
            case "sum", _:
                return self._sum(node), SUM
            case "product", (a, b) if a is b:
                return self.power(self.use(a, ATOM), 2.0), POWER
            case "pow", (a, exponent):
                return self.power(self.use(a, ATOM), exponent.value), POWER
            case "product", (a, b):
                return self.use(a, PRODUCT) + self.times + self.use(b, PRODUCT), PRODUCT
            case "ratio", (a, b):
                return f"{self.use(a, PRODUCT)} / {self.use(b, POWER)}", PRODUCT
        return self.call(node.op, [self.use(arg) for arg in node.args]), ATOM

    def within(self, column: int, span: Span) -> str:
        """Return the condition that a numeric column is in a range."""
        low, high = span
        x = self.column(column)
        kind = self.columns[column].kind
        has_false, has_true = (low.last < truth <= high.last for truth in (0, 1))
        if kind is Kind.BOOLEAN and has_false != has_true:
            return self.comparison(x, "==", str(has_true))
        if span == (FIRST, LAST):
            return self.presence(column)
        if low.value == high.value:
            return self.comparison(x, "==", self.cell(low.value, kind))
        if high == LAST:
            return self.comparison(x, ">" if low.is_closed else ">=", self.cell(low.value, kind))
        if low != FIRST:
            x = self.comparison(self.cell(low.value, kind), "<" if low.is_closed else "<=", x)
        return self.comparison(x, "<=" if high.is_closed else "<", self.cell(high.value, kind))

    def absence(self, column: int) -> str:
        return self.call("missing", [self.column(column)])

    def presence(self, column: int) -> str:
        return f"not {self.absence(column)}"

    def _labels(self, column: int, codes: Iterable[int]) -> list[str]:
        categories = self.columns[column].categories or ()
        return [self.label(categories[code]) for code in codes]

    def listed(self, members: Membership) -> list[str]:
        """Return the written categories of a membership test."""
        labels = self._labels(members.column, members.codes)
        return [*labels, self.name("missing")] if members.missing else labels

    def entries(self, table: CategoryFeature) -> list[tuple[list[str], float]]:
        """Return a table's written categories from the highest value down; in groups if many."""
        entries = []
        for value, codes in table.groups().items():
            labels = self._labels(table.column, codes)
            if table.n_named > MAX_UNGROUPED:
                entries.append((labels, value))
            else:
                entries += [([label], value) for label in labels]
        if table.missing != table.unseen:
            entries.append(([self.name("missing")], table.missing))
        return sorted(entries, key=lambda entry: -entry[1])

    def table(self, table: CategoryFeature) -> Iterator[str]:
        """Yield the parts of a table that commas join. A group is a key in brackets."""
        for labels, value in self.entries(table):
            if len(labels) > 1:
                labels[0] = f"({labels[0]}"
                labels[-1] += ")"
            labels[-1] += f": {self.coefficient(value)}"
            yield from labels

    def table_ending(self, table: CategoryFeature) -> str:
        return f"}}.get({self.column(table.column)}, {self.number(table.unseen)})"

    def membership_opening(self, members: Membership) -> str:
        """Return what stands before the categories of a membership test."""
        return f"{self.column(members.column)} {'not in' if members.negated else 'in'} {{"

    def membership(self, members: Membership) -> str:
        return self.membership_opening(members) + ", ".join(self.listed(members)) + "}"

    def column(self, index: int) -> str:
        name = self.columns[index].name
        return name if is_plain(name) else f"`{repr(name)[1:-1].replace('`', '``')}`"

    def label(self, label: Any) -> str:
        return self.number(label) if isinstance(label, float) else repr(label)

    def name(self, name: str) -> str:
        return name

    def number(self, value: float) -> str:
        return repr(value + 0.0).removesuffix(".0")

    def value(self, node: Node, value: float) -> str:
        """Return a value of the node: as a date or a duration, if it is such a column."""
        return self.cell(value, time_kind(node, self.columns) or Kind.NUMBER)

    def cell(self, value: float, kind: Kind) -> str:
        return self.name(time_literal(value, kind)) if kind.is_temporal else self.number(value)

    def coefficient(self, value: float) -> str:
        return self.number(significant(value, self.digits))

    def bracket(self, text: str) -> str:
        return f"({text})"

    def condition(self, text: str) -> str:
        return f"({text})"

    def comparison(self, left: str, sign: str, right: str) -> str:
        return f"{left} {sign} {right}"

    def power(self, base: str, exponent: float) -> str:
        return f"{base}**{self.number(exponent)}"

    def call(self, function: str, arguments: Sequence[str]) -> str:
        return f"{function}({', '.join(arguments)})"


class WordNotation(Notation):
    """Writes for people who do not read code: plain names, and words for tests of equality."""

    digits = 6

    def column(self, index: int) -> str:
        return self.columns[index].name

    def comparison(self, left: str, sign: str, right: str) -> str:
        return super().comparison(left, "is" if sign == "==" else sign, right)

    def presence(self, column: int) -> str:
        return f"{self.column(column)} is not missing"

    def membership(self, members: Membership) -> str:
        listed = self.listed(members)
        if len(listed) > 1:
            verb = "is none of" if members.negated else "is one of"
        else:
            verb = "is not" if members.negated else "is"
        return f"{self.column(members.column)} {verb} {', '.join(listed)}"


def printable(text: str) -> str:
    """Return a text with its control characters spelt out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
