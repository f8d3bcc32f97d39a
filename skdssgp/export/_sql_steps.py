"""Laying a graph out as the select lists of a query, each of which reads the one before."""

import copy
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import count
from typing import NamedTuple

from .._formula.evaluation import FactorSample
from .._formula.graph import Node, reachable
from .._formula.lowering import offset_refusal
from .._formula.times import time_comment
from .._model.bins import Groups
from .._model.card import Characteristic
from .._model.categories import spelling
from .._model.features import CategoryFeature, Column
from .._model.model import Model
from .._model.temporal import time_text
from ._dialects import DuckDB, category_key, identifier
from ._sql_cells import CellReader

# The engines allow expressions 1,000 deep and, in SQLite's parser, about 30 nested calls.
_NESTING, _DEPTH = 10, 100
# A shared part is repeated while it is this short, because each name costs a step.
_REPEATED = 400
_NAMES_AT_ONCE = 300
_BINDING = {"add": 0, "sub": 0, "mul": 1, "div": 1}
# The names that the query gives its own parts, and those that SQLite drops from a subquery.
_RESERVED = re.compile(
    r"[a-z]\d+|(term|points|score|part|top|detail|reason|best|total)[_\d]*|true|false",
    re.IGNORECASE,
)
_MAX_NAME_BYTES = 60


class SQLExpression(NamedTuple):
    """Some SQL that ``reads`` some names, all of which step ``ready`` has made."""

    text: str
    reads: frozenset[str] = frozenset()
    ready: int = 0
    binding: int = 2
    nesting: int = 0
    depth: int = 0


def derived(text: str, args: Sequence[SQLExpression]) -> SQLExpression:
    """Return an expression that reads what its arguments do."""
    return SQLExpression(
        text, frozenset().union(*(a.reads for a in args)), max(a.ready for a in args)
    )


def _combined(
    node: Node, args: list[SQLExpression], dialect: DuckDB, template: str
) -> SQLExpression:
    """Return the expression of a node, from those of its arguments."""
    binding = _BINDING.get(node.op, 2)
    # Floating point is not associative, so only a left operand goes without its brackets.
    bracketed = [binding < 2 and arg.binding < binding + place for place, arg in enumerate(args)]
    texts = [
        f"({arg.text})" if flag else arg.text for arg, flag in zip(args, bracketed, strict=True)
    ]
    if node.op != "choose":
        texts = [
            dialect.beside_double(arg.value, node.op) if arg.op == "number" else text
            for arg, text in zip(node.args, texts, strict=True)
        ]
    operands = dialect.operands(node, texts)
    nestings = (
        a.nesting + (p > 0 or binding == 2 or operands[p] != texts[p] or bracketed[p])
        for p, a in enumerate(args)
    )
    return derived(template.format(*operands), args)._replace(
        binding=binding, nesting=max(nestings), depth=max(arg.depth for arg in args) + 1
    )


def _uses(nodes: Sequence[Node]) -> Counter[Node]:
    """Return how often each node is written. A guard may write a base or a divisor twice."""
    uses = Counter(arg for node in nodes for arg in node.args)
    uses.update(node.args[0] for node in nodes if node.op == "pow")
    uses.update(node.args[1] for node in nodes if node.op == "div")
    return uses


def _needs_name(node: Node, own: SQLExpression, n_uses: int, max_repeated: int = _REPEATED) -> bool:
    """Return whether a node's expression is too deep to build on, or too long to repeat."""
    is_large = own.nesting >= _NESTING or own.depth >= _DEPTH
    is_large |= own.nesting > 0 and n_uses > 1 and len(own.text) > max_repeated
    return is_large and node.op != "above"


class Steps:
    """Writes the nodes of a model, and names those that are too large or shared to write again.

    ``samples`` has the definition and the name of each table that an ``average`` runs over. The
    names start with ``stem``.
    """

    def __init__(self, model: Model, dialect: DuckDB, stem: str) -> None:
        self.samples = dict[str, str]()
        self._stem = stem
        self._earliest = 0
        self._written_sample = cache(self._sample)
        self.dialect = dialect
        self.expressions = dict[Node, SQLExpression]()
        self._columns = model.columns
        # The codes of the categories that the query names, by column.
        self._named: dict[int, set[int]] = defaultdict(set)
        self._used = model.used_columns
        self._templates = dict(dialect.templates)
        if model.has_offset:
            # PostgreSQL would raise a constant error while it plans, so this one reads the row.
            text = dialect.text(offset_refusal(model)).replace("{", "{{").replace("}", "}}")
            message = text + " || SUBSTR(CAST({0} AS TEXT), 1, 0)"
            refusal = (
                dialect.refusal("{message}").replace("{}", "{{}}").replace("{message}", message)
            )
            self._templates["refuse"] = f"CASE WHEN {{0}} > 0 THEN {refusal} ELSE {{1}} END"
        self._lists: dict[int, list[str]] = defaultdict(list)
        self._made = dict[str, int]()
        self._last_read = Counter[str]()
        self._inputs = dict[str, SQLExpression]()
        self._taken = set[bytes]()

    def name(
        self, expressions: Sequence[SQLExpression], aliases: Sequence[str]
    ) -> list[SQLExpression]:
        """Put expressions in the first step that can have them all, and return their names."""
        step = max((own.ready for own in expressions), default=0) + 1
        for own, alias in zip(expressions, aliases, strict=True):
            self._lists[step].append(f"{own.text} AS {alias}")
            self._made[alias] = step
            self._last_read |= Counter(dict.fromkeys(own.reads, step))
        return [SQLExpression(alias, frozenset([alias]), step) for alias in aliases]

    def _input(self, text: str, name: str) -> SQLExpression:
        """Return a part that reads one column, under that column's name if that is safe."""
        if text not in self._inputs:
            if _RESERVED.fullmatch(name) or not 0 < len(name.encode()) <= _MAX_NAME_BYTES:
                name = "input"
            choices = (f"{name}_{n}" if n > 1 else name for n in count(1))
            name = next(own for own in choices if self.dialect.name_key(own) not in self._taken)
            self._taken.add(self.dialect.name_key(name))
            (self._inputs[text],) = self.name([SQLExpression(text)], [identifier(name)])
        return self._inputs[text]

    def _leaf(self, node: Node) -> SQLExpression:
        f = node.value
        column = self._columns[f.column]
        cell = f"c{f.column}"
        if isinstance(f, CategoryFeature):
            self._named[f.column].update(*f.groups().values())
            own = self._input(cell, column.name)
            return own._replace(text=self.dialect.lookup(f, own.text, column), nesting=1)
        text = _commented(self.dialect.leaf(node, cell), time_comment(node, self._columns))
        return self._input(text, column.name + "_missing" * (node.op == "missing"))

    def points(self, characteristic: Characteristic) -> SQLExpression:
        """Return a column's points on a card, named after that column."""
        bins, points = characteristic
        column = self._columns[bins.column]
        cell = f"c{bins.column}"
        dialect = self.dialect
        if bins.column not in self._used:
            return self._input(str(points[0]), f"{column.name}_points")
        if isinstance(bins, Groups):
            self._named[bins.column].update(*bins.groups)
            tests = [dialect.membership(codes, column) for codes in bins.groups]
        else:
            tests = [
                _commented(
                    f"{'<=' if is_closed else '<'} {dialect.beside_double(value, 'above')}",
                    time_text(value, column.kind) if column.kind.is_temporal else "",
                )
                for value, is_closed in bins.edges
            ]
        cases = [("IS NULL", points[-1]), *zip(tests, points, strict=False)]
        whens = "".join(f"\n      WHEN {cell} {test} THEN {own}" for test, own in cases)
        return self._input(
            f"CASE{whens}\n      ELSE {points[-2]}\n    END", f"{column.name}_points"
        )

    def category(self, k: int, missing: str, unseen: str) -> SQLExpression:
        """Return the spelling of a cell's category, or the text for a missing or an unseen one."""
        column = self._columns[k]
        dialect = self.dialect
        self._named[k].update(codes := range(len(column.categories or ())))
        cell = self._input(f"c{k}", column.name)
        cases = f"WHEN {cell.text} IS NULL THEN {dialect.text(missing)}"
        if codes:
            spelt = self._spelling(cell.text, column)
            cases += f" WHEN {cell.text} {dialect.membership(codes, column)} THEN {spelt}"
        return derived(f"CASE {cases} ELSE {dialect.text(unseen)} END", [cell])

    def _spelling(self, key: str, column: Column) -> str:
        """Return the spelling of a category, which has the length of its key and so its place."""
        spellings = [*map(spelling, column.categories or ())]
        keys = [category_key(column, code) for code in range(len(spellings))]
        if keys == spellings:
            return key
        dialect = self.dialect
        mark = next(own for own in map(chr, count(ord("|"))) if own not in "".join(keys))
        listed_keys = dialect.text(mark.join(["", *keys, ""]))
        wanted = f"{dialect.text(mark)} || {key} || {dialect.text(mark)}"
        place = f"{dialect.position}({listed_keys}, {wanted})"
        return f"SUBSTR({dialect.text(mark.join(spellings))}, {place}, LENGTH({key}))"

    def _named_node(self, node: Node) -> SQLExpression:
        """Return the name of a node that has been written, giving it one if it has none."""
        if (own := self.expressions[node]).text not in self._made:
            own = own._replace(ready=max(own.ready, self._earliest))
            (self.expressions[node],) = self.name([own], [f"v{node.index}"])
        return self.expressions[node]

    def _sample(self, sample: FactorSample) -> SQLExpression:
        """Return the name of a table or list whose fields q0, q1 and so on are some operands."""
        cells = zip(
            *(map(self.dialect.number, own) for own in sample.operands.values()), strict=True
        )
        rows = ", ".join(f"({','.join(row)})" for row in cells)
        lines = textwrap.wrap(rows, 96, break_long_words=False, break_on_hyphens=False)
        names = ", ".join(f"q{k}" for k in range(len(sample.operands)))
        definition = "\n  ".join([f"({names}) AS (VALUES", *lines]) + "\n)"
        table = self.samples.setdefault(definition, f"{self._stem}_sample{len(self.samples) + 1}")
        listed = self.dialect.sample_list.format(table)
        return self._input(listed, "sample") if listed else SQLExpression(table)

    def _average(self, node: Node) -> SQLExpression:
        """Return the mean of a factor over its sample, with some operands fixed."""
        sample = node.value
        args = [*map(self._named_node, node.args)]
        written = {operand: SQLExpression(f"s0.q{k}") for k, operand in enumerate(sample.operands)}
        written |= zip(node.args, args, strict=True)
        source = self._written_sample(sample)
        uses = _uses(sample.nodes)
        parts = dict[str, str]()
        for part in sample.nodes:
            if part.op == "number":
                own = SQLExpression(self.dialect.number(part.value))
            else:
                operands = [written[arg] for arg in part.args]
                own = _combined(part, operands, self.dialect, self._templates[part.op])
            if _needs_name(part, own, uses[part]):
                parts[name := f"u{len(parts)}"] = own.text
                own = SQLExpression(f"s0.{name}")
            written[part] = own
        return derived(self.dialect.average(source.text, parts, own.text), [source, *args])

    def write(self, roots: Sequence[Node], in_lines: bool = False) -> list[SQLExpression]:
        """Return the roots' expressions. With ``in_lines``, each addition starts a line."""
        nodes = reachable(roots, self.expressions)
        templates = self._templates | ({"add": "{0}\n      + {1}"} if in_lines else {})
        self._write_nodes(nodes, templates, _uses(nodes), _REPEATED)
        return [self.expressions[root] for root in roots]

    def write_named(self, roots: Sequence[Node]) -> list[SQLExpression]:
        """Return the names of roots that share many parts, which are named sooner than usual.

        Once the steps have many names, the next roots wait for later steps, which no longer have
        to carry the parts that only earlier roots read.
        """
        uses = _uses(reachable(roots, self.expressions))
        n_before = len(self._made)
        for root in roots:
            if len(self._made) - n_before > _NAMES_AT_ONCE:
                self._earliest, n_before = max(self._lists), len(self._made)
            nodes = reachable([root], self.expressions)
            self._write_nodes(nodes, self._templates, uses, _REPEATED // 10)
            self._named_node(root)
        self._earliest = 0
        return [self.expressions[root] for root in roots]

    def _write_nodes(
        self,
        nodes: Sequence[Node],
        templates: Mapping[str, str],
        uses: Counter[Node],
        max_repeated: int,
    ) -> None:
        for node in nodes:
            if node.op == "number":
                own = SQLExpression(self.dialect.number(node.value))
            elif not node.args:
                own = self._leaf(node)
            elif node.op == "average":
                own = self._average(node)
            else:
                args = [self.expressions[arg] for arg in node.args]
                own = _combined(node, args, self.dialect, templates[node.op])
                own = own._replace(text=_commented(own.text, time_comment(node, self._columns)))
            self.expressions[node] = own
            if node.op == "average" or _needs_name(node, own, uses[node], max_repeated):
                self._named_node(node)

    def select_lists(self, results: Sequence[SQLExpression]) -> list[list[str]]:
        """Return every step, from the one that reads the table to one that has the results."""
        n_steps = max(self._lists)
        lists = copy.deepcopy(self._lists)
        last_read = self._last_read | Counter({own.text: n_steps + 1 for own in results})
        for alias, made in self._made.items():
            for step in range(made + 1, last_read[alias]):
                lists[step].append(alias)
        readers = [
            CellReader(k, self._columns[k], self.dialect, self._named[k]) for k in self._used
        ]
        reading = [[item for reader in readers for item in reader.first]] * bool(readers)
        if any(reader.second != reader.name for reader in readers):
            reading.append([reader.second for reader in readers])
        return reading + [lists[step + 1] for step in range(n_steps)]


def _commented(text: str, comment: str) -> str:
    return f"{text} /* {comment} */" if comment else text
