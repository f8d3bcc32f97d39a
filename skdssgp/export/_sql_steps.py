"""Laying a graph out as the select lists of a query, each of which reads the one before."""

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
from ._dialects import Dialect, category_keys, identifier
from ._sql_cells import CellReader

# The engines allow expressions 1,000 deep and, in SQLite's parser, about 30 nested calls.
_MAX_DEPTH = 100
_MAX_NESTING = 10
# A shared part is repeated while it is this short, because each name costs a step.
_REPEATED = 400
# `SQLSteps.write_named` moves on to later steps once it has made so many names.
_NAMES_AT_ONCE = 300
_PRECEDENCE = {"add": 0, "sub": 0, "mul": 1, "div": 1}
# The precedence of a name, a literal or a call, which never needs brackets.
_ATOM = 2
# The names that the query gives its own parts, and those that SQLite drops from a subquery.
_RESERVED = re.compile(
    r"[a-z]\d+|(term|points|score|part|top|detail|reason|best|total)[_\d]*|true|false",
    re.IGNORECASE,
)
# PostgreSQL cuts names at 63 bytes, and a name may gain a suffix.
_MAX_NAME_BYTES = 60


class SQLExpression(NamedTuple):
    """Some SQL that ``reads`` some names, all of which step ``ready`` has made.

    ``nesting`` counts the levels of its brackets and calls, and ``depth`` those of its operations.
    """

    text: str
    reads: frozenset[str] = frozenset()
    ready: int = 0
    precedence: int = _ATOM
    nesting: int = 0
    depth: int = 0


def derived(text: str, args: Sequence[SQLExpression]) -> SQLExpression:
    """Return an expression that reads what its arguments do."""
    reads = frozenset().union(*(arg.reads for arg in args))
    return SQLExpression(text, reads, ready=max(arg.ready for arg in args))


def _combined(
    node: Node, args: list[SQLExpression], dialect: Dialect, template: str
) -> SQLExpression:
    """Return the expression of a node, from those of its arguments."""
    precedence = _PRECEDENCE.get(node.op, _ATOM)
    texts = []
    for place, arg in enumerate(args):
        if node.args[place].op == "number" and node.op != "choose":
            texts.append(dialect.beside_double(node.args[place].value, node.op))
        # Floating point is not associative, so only a left operand goes without its brackets.
        elif precedence < _ATOM and arg.precedence < precedence + place:
            texts.append(f"({arg.text})")
        else:
            texts.append(arg.text)
    operands = dialect.operands(node, texts)
    nestings = [arg.nesting + 1 for arg in args]
    # A parser reads a chain such as a + b + c without nesting.
    if precedence < _ATOM and precedence <= args[0].precedence and operands[0] == texts[0]:
        nestings[0] -= 1
    return derived(template.format(*operands), args)._replace(
        precedence=precedence, nesting=max(nestings), depth=max(arg.depth for arg in args) + 1
    )


def _uses(nodes: Sequence[Node]) -> Counter[Node]:
    """Return how often each node is written. A guard may write a base or a divisor twice."""
    uses = Counter(arg for node in nodes for arg in node.args)
    uses.update(node.args[0] for node in nodes if node.op == "pow")
    uses.update(node.args[1] for node in nodes if node.op == "div")
    return uses


def _needs_name(
    node: Node, expression: SQLExpression, n_uses: int, max_repeated: int = _REPEATED
) -> bool:
    """Return whether a node's expression is too deep to build on, or too long to repeat."""
    is_deep = expression.nesting >= _MAX_NESTING or expression.depth >= _MAX_DEPTH
    is_long = expression.nesting > 0 and n_uses > 1 and len(expression.text) > max_repeated
    return (is_deep or is_long) and node.op != "above"


def _refusal_template(dialect: Dialect, message: str) -> str:
    """Return the template of a ``refuse`` node."""
    # PostgreSQL would raise a constant error while it plans, so the message reads the row.
    # No SQL text holds a NUL, so that marks the operand while other braces are escaped.
    refusal = dialect.refusal(dialect.text(message) + " || SUBSTR(CAST(\0 AS TEXT), 1, 0)")
    escaped = refusal.replace("{", "{{").replace("}", "}}").replace("\0", "{0}")
    return "CASE WHEN {0} > 0 THEN " + escaped + " ELSE {1} END"


class SQLSteps:
    """Writes the nodes of a model, and names those that are too large or shared to write again.

    ``samples`` has the definition and the name of each table that an ``average`` runs over. The
    names start with ``stem``.
    """

    def __init__(self, model: Model, dialect: Dialect, stem: str) -> None:
        self.dialect = dialect
        self.samples: dict[str, str] = {}
        self.expressions: dict[Node, SQLExpression] = {}
        self._stem = stem
        self._written_sample = cache(self._sample)
        self._columns = model.columns
        # The codes of the categories that the query names, by column.
        self._named: dict[int, set[int]] = defaultdict(set)
        self._used = model.used_columns
        self._templates = dict(dialect.templates)
        if model.has_offset:
            self._templates["refuse"] = _refusal_template(dialect, offset_refusal(model))
        # The select list of each step, and for each name the steps that make it and last read it.
        self._lists: dict[int, list[str]] = defaultdict(list)
        self._made: dict[str, int] = {}
        self._last_read = Counter[str]()
        # New names come after this step.
        self._earliest = 0
        self._inputs: dict[str, SQLExpression] = {}
        self._taken: set[bytes] = set()

    def name(
        self, expressions: Sequence[SQLExpression], aliases: Sequence[str]
    ) -> list[SQLExpression]:
        """Put expressions in the first step that can have them all, and return their names."""
        step = max((expression.ready for expression in expressions), default=0) + 1
        for expression, alias in zip(expressions, aliases, strict=True):
            self._lists[step].append(f"{expression.text} AS {alias}")
            self._made[alias] = step
            self._last_read |= Counter(dict.fromkeys(expression.reads, step))
        return [SQLExpression(alias, frozenset([alias]), step) for alias in aliases]

    def name_one(self, expression: SQLExpression, alias: str) -> SQLExpression:
        """Put an expression in the first step that can have it, and return its name."""
        return self.name([expression], [alias])[0]

    def _input(self, text: str, name: str) -> SQLExpression:
        """Return a part that reads one column, under that column's name if that is safe."""
        if text not in self._inputs:
            if _RESERVED.fullmatch(name) or not 0 < len(name.encode()) <= _MAX_NAME_BYTES:
                name = "input"
            choices = (f"{name}_{n}" if n > 1 else name for n in count(1))
            name = next(new for new in choices if self.dialect.name_key(new) not in self._taken)
            self._taken.add(self.dialect.name_key(name))
            self._inputs[text] = self.name_one(SQLExpression(text), identifier(name))
        return self._inputs[text]

    def _leaf(self, node: Node) -> SQLExpression:
        feature = node.value
        column = self._columns[feature.column]
        cell = f"c{feature.column}"
        if isinstance(feature, CategoryFeature):
            self._named[feature.column].update(*feature.groups().values())
            expression = self._input(cell, column.name)
            return expression._replace(
                text=self.dialect.lookup(feature, expression.text, column), nesting=1
            )
        text = _commented(self.dialect.leaf(node, cell), time_comment(node, self._columns))
        return self._input(text, f"{column.name}_missing" if node.op == "missing" else column.name)

    def points(self, characteristic: Characteristic) -> SQLExpression:
        """Return a column's points on a card, named after that column."""
        bins, points = characteristic
        column = self._columns[bins.column]
        cell = f"c{bins.column}"
        dialect = self.dialect
        name = f"{column.name}_points"
        if bins.column not in self._used:
            return self._input(str(points[0]), name)
        if isinstance(bins, Groups):
            self._named[bins.column].update(*bins.groups)
            tests = [dialect.membership(codes, column) for codes in bins.groups]
        else:
            tests = []
            for edge, is_closed in bins.edges:
                test = f"{'<=' if is_closed else '<'} {dialect.beside_double(edge, 'above')}"
                date = time_text(edge, column.kind) if column.kind.is_temporal else ""
                tests.append(_commented(test, date))
        cases = [("IS NULL", points[-1]), *zip(tests, points, strict=False)]
        whens = "".join(f"\n      WHEN {cell} {test} THEN {value}" for test, value in cases)
        return self._input(f"CASE{whens}\n      ELSE {points[-2]}\n    END", name)

    def category(self, k: int, missing: str, unseen: str) -> SQLExpression:
        """Return the spelling of a cell's category, or the text for a missing or an unseen one."""
        column = self._columns[k]
        dialect = self.dialect
        codes = range(len(column.categories or ()))
        self._named[k].update(codes)
        cell = self._input(f"c{k}", column.name)
        cases = f"WHEN {cell.text} IS NULL THEN {dialect.text(missing)}"
        if codes:
            spelt = self._spelling(cell.text, column)
            cases += f" WHEN {cell.text} {dialect.membership(codes, column)} THEN {spelt}"
        return derived(f"CASE {cases} ELSE {dialect.text(unseen)} END", [cell])

    def _spelling(self, key: str, column: Column) -> str:
        """Return the spelling of the category that has a key.

        A spelling is as long as its key, so both have the same place in their joined lists.
        """
        spellings = [spelling(category) for category in column.categories or ()]
        keys = category_keys(column)
        if keys == spellings:
            return key
        dialect = self.dialect
        mark = next(mark for mark in map(chr, count(ord("|"))) if mark not in "".join(keys))
        listed_keys = dialect.text(mark.join(["", *keys, ""]))
        wanted = f"{dialect.text(mark)} || {key} || {dialect.text(mark)}"
        place = f"{dialect.position}({listed_keys}, {wanted})"
        return f"SUBSTR({dialect.text(mark.join(spellings))}, {place}, LENGTH({key}))"

    def _named_node(self, node: Node) -> SQLExpression:
        """Return the name of a node that has been written, giving it one if it has none."""
        expression = self.expressions[node]
        if expression.text not in self._made:
            expression = expression._replace(ready=max(expression.ready, self._earliest))
            self.expressions[node] = self.name_one(expression, f"v{node.index}")
        return self.expressions[node]

    def _sample(self, sample: FactorSample) -> SQLExpression:
        """Return the name of a table or list whose fields q0, q1 and so on are some operands."""
        cells = zip(*sample.operands.values(), strict=True)
        rows = ", ".join(f"({','.join(map(self.dialect.number, row))})" for row in cells)
        lines = textwrap.wrap(rows, width=96, break_long_words=False, break_on_hyphens=False)
        names = ", ".join(f"q{k}" for k in range(len(sample.operands)))
        definition = "\n  ".join([f"({names}) AS (VALUES", *lines]) + "\n)"
        table = self.samples.setdefault(definition, f"{self._stem}_sample{len(self.samples) + 1}")
        listed = self.dialect.sample_list.format(table)
        return self._input(listed, "sample") if listed else SQLExpression(table)

    def _average(self, node: Node) -> SQLExpression:
        """Return the mean of a factor over its sample, with some operands fixed."""
        sample = node.value
        args = [self._named_node(arg) for arg in node.args]
        written = {operand: SQLExpression(f"s0.q{k}") for k, operand in enumerate(sample.operands)}
        written |= zip(node.args, args, strict=True)
        source = self._written_sample(sample)
        uses = _uses(sample.nodes)
        parts: dict[str, str] = {}
        for part in sample.nodes:
            if part.op == "number":
                expression = SQLExpression(self.dialect.number(part.value))
            else:
                operands = [written[arg] for arg in part.args]
                expression = _combined(part, operands, self.dialect, self._templates[part.op])
            if _needs_name(part, expression, uses[part]):
                name = f"u{len(parts)}"
                parts[name] = expression.text
                expression = SQLExpression(f"s0.{name}")
            written[part] = expression
        return derived(self.dialect.average(source.text, parts, expression.text), [source, *args])

    def write(self, roots: Sequence[Node], in_lines: bool = False) -> list[SQLExpression]:
        """Return the roots' expressions. With ``in_lines``, each addition starts a line."""
        nodes = reachable(roots, self.expressions)
        templates = self._templates | ({"add": "{0}\n      + {1}"} if in_lines else {})
        self._write_nodes(nodes, templates, _uses(nodes), max_repeated=_REPEATED)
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
                self._earliest = max(self._lists)
                n_before = len(self._made)
            nodes = reachable([root], self.expressions)
            self._write_nodes(nodes, self._templates, uses, max_repeated=_REPEATED // 10)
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
                expression = SQLExpression(self.dialect.number(node.value))
            elif not node.args:
                expression = self._leaf(node)
            elif node.op == "average":
                expression = self._average(node)
            else:
                args = [self.expressions[arg] for arg in node.args]
                expression = _combined(node, args, self.dialect, templates[node.op])
                expression = expression._replace(
                    text=_commented(expression.text, time_comment(node, self._columns))
                )
            self.expressions[node] = expression
            if node.op == "average" or _needs_name(node, expression, uses[node], max_repeated):
                self._named_node(node)

    def select_lists(self, results: Sequence[SQLExpression]) -> list[list[str]]:
        """Return every step, from the one that reads the table to one that has the results."""
        n_steps = max(self._lists)
        lists = [list(self._lists[step]) for step in range(1, n_steps + 1)]
        last_read = self._last_read | Counter(
            {expression.text: n_steps + 1 for expression in results}
        )
        for alias, made in self._made.items():
            for step in range(made + 1, last_read[alias]):
                lists[step - 1].append(alias)
        readers = [
            CellReader(k, self._columns[k], self.dialect, self._named[k]) for k in self._used
        ]
        if any(reader.second != reader.name for reader in readers):
            lists.insert(0, [reader.second for reader in readers])
        if readers:
            lists.insert(0, [item for reader in readers for item in reader.first])
        return lists


def _commented(text: str, comment: str) -> str:
    return f"{text} /* {comment} */" if comment else text
