"""Writing the nodes of a formula with as few brackets as they need."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from .._model.features import MAX_UNGROUPED, CategoryFeature, Column, Kind
from .._model.temporal import time_literal
from .._utils.decimals import significant
from .folding import LinearForm, Membership
from .graph import Node
from .pieces import FIRST, LAST, Span
from .readable import FoldedModel, is_plain
from .times import time_kind, time_shift

SUM, PRODUCT, POWER, ATOM = range(4)


class Notation:
    """Writes nodes as plain text that reads as Python. Other notations override its methods."""

    times = " * "
    digits = 10

    def __init__(
        self, columns: Sequence[Column], nodes: Sequence[Node], names: Mapping[Node, str]
    ) -> None:
        self.columns = columns
        self.names = names
        self._written: dict[Node, tuple[str, int]] = {}
        for node in nodes:
            self._written[node] = self._write(node)

    @classmethod
    def of(cls, formula: FoldedModel) -> Self:
        """Return the notation of a whole formula."""
        return cls(formula.model.columns, formula.nodes, formula.names)

    def definition(self, node: Node) -> str:
        """Return the node written out, even if it has a name."""
        return self._written[node][0]

    def use(self, node: Node, context: int = SUM) -> str:
        """Return the node's name or text, bracketed if it binds less tightly than ``context``."""
        if node in self.names:
            return self.name(self.names[node])
        text, binding = self._written[node]
        return text if binding >= context else self.bracket(text)

    def scaled(self, coefficient: float, node: Node) -> str:
        """Return the coefficient's absolute value times the node; the caller writes the sign."""
        if (size := self.coefficient(abs(coefficient))) == "1":
            return self.use(node, PRODUCT)
        return size + self.times + self.use(node, PRODUCT)

    def _sum(self, node: Node) -> str:
        *coefficients, constant = node.value
        if (shift := time_shift(node, self.columns)) is not None:
            x = self.use(node.args[0])
            time = self.value(node.args[0], shift)
            return f"{x} - {time}" if coefficients[0] > 0 else f"{time} - {x}"
        pieces = [
            (c < 0, self.scaled(c, arg)) for c, arg in zip(coefficients, node.args, strict=True)
        ]
        if constant:
            is_shift = len(node.args) == 1 and node.args[0].op == "input"
            size = (self.number if is_shift else self.coefficient)(abs(constant))
            pieces.insert(0 if pieces[0][0] and constant > 0 else len(pieces), (constant < 0, size))
        text = "".join((" - " if negative else " + ") + piece for negative, piece in pieces)
        return "-" * pieces[0][0] + text[3:]

    def _write(self, node: Node) -> tuple[str, int]:
        """Return the node's text, and how tightly it binds."""
        match node.op, node.args:
            case "number", _:
                return self.coefficient(node.value), ATOM if node.value >= 0 else SUM
            case "input" | "lookup", _:
                return self.column(node.value.column), ATOM
            case "missing", _:
                return self.call("missing", [self.column(node.value.column)]), ATOM
            case "member", _:
                return self.condition(self.membership(node.value)), ATOM
            case "test", (a,):
                sign, threshold = node.value
                return self.condition(
                    self.comparison(self.use(a), sign, self.value(a, threshold))
                ), ATOM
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
                return self.ratio(a, b), PRODUCT
        return self.call(node.op, [self.use(arg) for arg in node.args]), ATOM

    def linear(self, form: LinearForm) -> str:
        """Return a constant and then some weighted nodes."""
        text = self.coefficient(form.constant) if form.constant or not form.parts else ""
        for node, coefficient in form.parts.items():
            sign = (" - " if coefficient < 0 else " + ") if text else "-" * (coefficient < 0)
            text += sign + self.scaled(coefficient, node)
        return text

    def within(self, column: int, span: Span) -> str:
        """Return the condition that a numeric column is in a range; in any, if it has no end."""
        (low, high), x, kind = span, self.column(column), self.columns[column].kind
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

    def presence(self, column: int) -> str:
        return f"not {self.call('missing', [self.column(column)])}"

    def listed(self, members: Membership) -> list[str]:
        """Return the written categories of a membership test."""
        categories = self.columns[members.column].categories or ()
        return [self.label(categories[c]) for c in members.codes] + [
            self.name("missing")
        ] * members.missing

    def entries(self, f: CategoryFeature) -> list[tuple[list[str], float]]:
        """Return a table's written categories from the highest value down; in groups if many."""
        categories = self.columns[f.column].categories or ()
        entries = []
        for value, codes in f.groups().items():
            labels = [self.label(categories[code]) for code in codes]
            is_grouped = f.n_named > MAX_UNGROUPED
            entries += [(labels, value)] if is_grouped else [([label], value) for label in labels]
        entries += [([self.name("missing")], f.missing)] * (f.missing != f.unseen)
        return sorted(entries, key=lambda entry: -entry[1])

    def table(self, f: CategoryFeature) -> Iterator[str]:
        """Yield the parts of a table that commas join. A group is a key in brackets."""
        for labels, value in self.entries(f):
            *others, last = (
                [f"({labels[0]}", *labels[1:-1], f"{labels[-1]})"] if labels[1:] else labels
            )
            yield from (*others, f"{last}: {self.coefficient(value)}")

    def table_ending(self, f: CategoryFeature) -> str:
        return f"}}.get({self.column(f.column)}, {self.number(f.unseen)})"

    def membership(self, members: Membership) -> str:
        sign = "not in" if members.negated else "in"
        return f"{self.column(members.column)} {sign} {{{', '.join(self.listed(members))}}}"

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

    def ratio(self, a: Node, b: Node) -> str:
        return f"{self.use(a, PRODUCT)} / {self.use(b, POWER)}"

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
        verbs = (
            ("is one of", "is none of")
            if (listed := self.listed(members))[1:]
            else ("is", "is not")
        )
        return f"{self.column(members.column)} {verbs[members.negated]} {', '.join(listed)}"


def printable(text: str) -> str:
    """Return a text with its control characters spelt out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
