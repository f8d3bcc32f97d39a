"""A model as one SQL query."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .._estimators.fitted import model_of
from .._formula.graph import Node, reachable
from .._formula.lowering import exported_roots
from .._formula.times import time_comment
from .._model.model import Link, Model
from .._utils.validation import check_option
from ._dialects import DIALECTS, DuckDB, identifier
from ._sql_cells import CellReader

# The engines allow 1,664 columns, expressions 1,000 deep and, in SQLite's parser, about 30 calls
# within each other. Past the limit on steps, PostgreSQL takes too long to plan.
MAX_COLUMNS, MAX_STEPS = 1600, 300
_NESTING, _DEPTH = 10, 100
# A shared part is repeated while it is this short, because each name costs a step.
_REPEATED = 400
_BINDING = {"add": 0, "sub": 0, "mul": 1, "div": 1}


class _Expression(NamedTuple):
    """Some SQL that reads the named nodes ``reads``, all of which step ``ready`` has made."""

    text: str
    reads: frozenset[Node] = frozenset()
    ready: int = 0
    binding: int = 2
    nesting: int = 0
    depth: int = 0


def _combined(node: Node, args: list[_Expression], dialect: DuckDB) -> _Expression:
    """Return the expression of a node, from those of its arguments."""
    binding = _BINDING.get(node.op, 2)
    # Floating point is not associative, so only a left operand goes without its brackets.
    bracketed = [binding < 2 and arg.binding < binding + place for place, arg in enumerate(args)]
    texts = [
        f"({arg.text})" if flag else arg.text for arg, flag in zip(args, bracketed, strict=True)
    ]
    operands = dialect.operands(node, texts)
    return _Expression(
        dialect.templates[node.op].format(*operands),
        frozenset().union(*(arg.reads for arg in args)),
        max(arg.ready for arg in args),
        binding,
        max(
            a.nesting + (p > 0 or binding == 2 or operands[p] != a.text) for p, a in enumerate(args)
        ),
        max(arg.depth for arg in args) + 1,
    )


def _steps(model: Model, dialect: DuckDB) -> tuple[list[list[str]], list[str]]:
    """Return the select list of each step, the first of which reads the table, and the scores."""
    roots = exported_roots(model)
    nodes = reachable(roots)
    readers = {k: CellReader(k, model.columns[k], dialect) for k in model.used_columns}
    uses = Counter(arg for node in nodes for arg in node.args * (1 + (node.op == "nonzero")))
    expressions: dict[Node, _Expression] = {}
    steps: dict[int, list[str]] = defaultdict(list)
    last_read: dict[Node, int] = {}

    def name(node: Node, expression: _Expression) -> _Expression:
        step = expression.ready + 1
        steps[step].append(f"{expression.text} AS v{node.index}")
        last_read.update({read: max(step, last_read.get(read, 0)) for read in expression.reads})
        return _Expression(f"v{node.index}", frozenset([node]), step)

    for node in nodes:
        if node.op == "number":
            expression = _Expression(dialect.number(node.value))
        elif not node.args:
            k = node.value.column
            expression = _Expression(dialect.leaf(node, readers[k].name, model.columns[k]))
        else:
            expression = _combined(node, [expressions[arg] for arg in node.args], dialect)
        if comment := time_comment(node, model.columns):
            expression = expression._replace(text=f"{expression.text} /* {comment} */")
        is_large = expression.nesting >= _NESTING or expression.depth >= _DEPTH
        is_large |= uses[node] > 1 and len(expression.text) > _REPEATED
        is_leaf = not node.args and node.op != "number"
        expressions[node] = (
            name(node, expression)
            if node in roots or is_leaf or (is_large and node.op != "above")
            else expression
        )
    n_steps = max(steps)
    last_read.update(dict.fromkeys(roots, n_steps + 1))
    for node in sorted(last_read, key=lambda node: node.index):
        for step in range(expressions[node].ready + 1, last_read[node]):
            steps[step].append(expressions[node].text)
    reading = [[item for reader in readers.values() for item in reader.first]] * bool(readers)
    if any(reader.second != reader.name for reader in readers.values()):
        reading.append([reader.second for reader in readers.values()])
    computing = [steps[step + 1] for step in range(n_steps)]
    return reading + computing, [expressions[root].text for root in roots]


def _decision(
    model: Model, scores: list[str], dialect: DuckDB
) -> tuple[list[list[str]], dict[str, str]]:
    """Return the steps from the scores to the probabilities, and the result's columns."""
    if model.link.is_regression:
        return [], {"prediction": scores[0]}
    one, labels = dialect.number(1), [dialect.label(label) for label in model.classes]
    names = [f"proba_{label}" for label in model.classes]
    if model.link is Link.LOGIT:
        (score,) = scores
        # PostgreSQL refuses an exponential that overflows or underflows.
        clipped = dialect.clip(score, -700, 700)
        return [], {
            "prediction": f"CASE WHEN {score} > 0 THEN {labels[1]} ELSE {labels[0]} END",
            names[0]: f"{one} / ({one} + EXP({clipped}))",
            names[1]: f"{one} / ({one} + EXP(-{clipped}))",
            "score": score,
        }
    top = scores
    while len(top) > 1:  # SQLite takes at most 127 arguments
        groups = (top[i : i + 100] for i in range(0, len(top), 100))
        top = [f"{dialect.greatest}({', '.join(g)})" if len(g) > 1 else g[0] for g in groups]
    best = "".join(f" WHEN {s} THEN {label}" for s, label in zip(scores, labels, strict=True))
    odds = [f"e{k}" for k in range(len(scores))]
    total = " + ".join(f"({' + '.join(odds[i : i + 50])})" for i in range(0, len(odds), 50))
    exponentials = (f"EXP({dialect.clip(f'{score} - top', -700, 0)})" for score in scores)
    steps = [
        [*dict.fromkeys(scores), f"{top[0]} AS top"],
        [
            f"CASE top{best} END AS best",
            *(f"{x} AS {e}" for x, e in zip(exponentials, odds, strict=True)),
        ],
        ["best", *odds, f"{total} AS total"],
    ]
    return steps, {"prediction": "best"} | {
        n: f"{e} / total" for n, e in zip(names, odds, strict=True)
    }


def to_sql(
    model: Any,
    table: str | Sequence[str] = "data",
    dialect: str = "sqlite",
    keep_columns: Sequence[str] = (),
) -> str:
    """Write one query that scores every row of a table.

    Parameters
    ----------
    model : estimator of this package
        It must be fitted. If its columns had no names, they are ``x0``, ``x1`` and so on.
    table : str or sequence of str, default="data"
        The table or view with the raw columns, or its parts, such as ``("sales", "orders")``.
        Names are quoted, so their case matters in PostgreSQL.
    dialect : {"sqlite", "duckdb", "postgresql"}, default="sqlite"
        SQLite must be built with its math and JSON functions, as it is by default from 3.38.
    keep_columns : sequence of str, default=()
        Columns to pass through, such as a key. SQL promises no order of rows.

    Returns
    -------
    str
        A query for the kept columns, ``prediction``, ``proba_<label>`` for each class and, with
        two classes, ``score``, which is the decision function. A regressor has only ``prediction``.

    Raises
    ------
    ValueError
        If the engine would take two columns, or two ``proba_`` names, for one.
    """
    own = model_of(model)
    check_option("dialect", dialect, DIALECTS)
    parts, kept = _names("table", table), _names("keep_columns", keep_columns)
    if not parts:
        raise ValueError("table must be a name.")
    engine = DIALECTS[dialect]()
    steps, scores = _steps(own, engine)
    further, results = _decision(own, scores, engine)
    steps += further
    if clashes := [name for name in kept if name.lower() in map(str.lower, results)]:
        raise ValueError(f"keep_columns has {clashes}, which the query itself returns.")
    names = [column.name for column in own.columns]
    _require_distinct(
        dialect, "columns", [*names, *kept], [*(names[k] for k in own.used_columns), *kept]
    )
    if dialect != "sqlite":  # whose results keep names that its tables could not
        _require_distinct(dialect, "result columns", results, results)
    if len(steps) > MAX_STEPS or max(map(len, steps)) + len(kept) > MAX_COLUMNS:
        raise ValueError(
            f"The model is too large for one query: it needs {len(steps)} steps of up to "
            f"{max(map(len, steps))} columns, and the limits are {MAX_STEPS} and {MAX_COLUMNS}."
        )

    stem = "stage" if parts[-1].lower().startswith("step") else "step"
    origin, clauses = ".".join(map(identifier, parts)) + " AS source", []
    carried = [f"source.{identifier(name)} AS k{i}" for i, name in enumerate(kept)]
    for number, step in enumerate(steps, start=1):
        listed = ",\n    ".join([*carried, *step])
        clauses.append(
            f"{stem}{number} AS (\n  SELECT\n    {listed}\n  FROM {origin}{engine.planner_fence}\n)"
        )
        origin, carried = f"{stem}{number}", [f"k{i}" for i in range(len(kept))]
    outputs = [*zip(kept, carried, strict=True), *results.items()]
    listed = ",\n  ".join(f"{text} AS {identifier(name)}" for name, text in outputs)
    return f"{engine.header}WITH {', '.join(clauses)}\nSELECT\n  {listed}\nFROM {origin}"


def _names(parameter: str, given: Any) -> list[str]:
    names = [given] if isinstance(given, str) else [] if given is None else list(given)
    if not all(isinstance(name, str) and name for name in names):
        raise ValueError(f"{parameter} must be a name or a sequence of names; got {given!r}.")
    return names


def _require_distinct(
    dialect: str, subject: str, names: Iterable[str], used: Iterable[str]
) -> None:
    """Raise if the engine cannot tell one of the ``used`` names from another of the ``names``."""
    key, groups = DIALECTS[dialect]().name_key, defaultdict(set)
    for name in names:
        groups[key(name)].add(name)
    for name in used:
        if len(alike := sorted(groups[key(name)])) > 1:
            reason = (
                "cuts names at 63 bytes" if dialect == "postgresql" else "ignores case in names"
            )
            raise ValueError(
                f"The {subject} {alike} would be one in {dialect}, which {reason}. Rename the "
                "columns or the classes, and fit again."
            )
