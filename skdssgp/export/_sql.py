"""A model as one SQL query."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from .._estimators.wrappers.unwrapping import unwrap, unwrap_sum
from .._formula.attribution import Attribution
from .._formula.graph import Graph, Node, columns_under
from .._formula.lowering import exported_roots, lower
from .._model.card import Card
from .._model.model import Link, Model
from .._utils.validation import check_flag, check_integer, check_option, checked_names
from ..explain._contributions import MAX_REASONS
from ._dialects import DIALECTS, Dialect, identifier
from ._sql_reasons import write_reasons
from ._sql_steps import SQLExpression, SQLSteps, derived

# The engines allow 1,664 columns.
MAX_COLUMNS = 1600
# With more steps than this, PostgreSQL takes too long to plan.
MAX_STEPS = 300
# PostgreSQL refuses an exponential that overflows or underflows.
_MAX_EXPONENT = 700
# More terms than this would not leave room for the other columns of their step.
_MAX_NAMED_TERMS = 1000


def _by_columns(terms: Sequence[Node]) -> list[int]:
    """Return the terms' places, grouped by the columns that they read; single columns first."""
    groups: dict[frozenset[int], list[int]] = {}
    for place, term in enumerate(terms):
        groups.setdefault(columns_under(term), []).append(place)
    order = sorted(groups, key=lambda columns: len(columns) > 1)
    return [place for columns in order for place in groups[columns]]


def _scores(steps: SQLSteps, model: Model, graph: Graph) -> list[SQLExpression]:
    """Return the named scores. Before them, the terms of a sum get a step of their own."""
    functions = lower(model, graph)[: len(model.distinct_functions)]
    terms = [node for function in functions for node in function.outputs]
    if model.is_sum_of_terms and 0 < len(terms) <= _MAX_NAMED_TERMS:
        order = _by_columns(terms)
        grouped = [terms[k] for k in order]
        named = steps.name(steps.write(grouped), [f"term_{k + 1}" for k in order])
        steps.expressions |= zip(grouped, named, strict=True)
    roots = exported_roots(model, graph)
    aliases = [f"score_{k}" for k in range(len(roots))] if len(roots) > 1 else ["score"]
    return steps.name(steps.write(roots, in_lines=model.is_sum_of_terms), aliases)


def _card_score(steps: SQLSteps, card: Card) -> tuple[list[SQLExpression], list[SQLExpression]]:
    """Return a scorecard's named score, and the named total of its points."""
    parts = [steps.points(characteristic) for characteristic in card.characteristics]
    number = steps.dialect.number
    total = steps.name([derived(_total([part.text for part in parts]), parts)], ["points"])
    score = derived(f"{number(card.intercept)} + {number(card.slope)} * points", total)
    return steps.name([score], ["score"]), total


def _total(items: Sequence[str]) -> str:
    """Return a sum, which is bracketed in parts if it would be too deep for the engines."""
    parts = [" + ".join(items[i : i + 50]) for i in range(0, len(items), 50)]
    return parts[0] if len(parts) == 1 else " + ".join(f"({part})" for part in parts)


def _decision(
    model: Model, scores: list[str], dialect: Dialect
) -> tuple[list[list[str]], dict[str, str]]:
    """Return the steps from the scores to the probabilities, and the result's columns."""
    if model.link.is_regression:
        return [], {"prediction": scores[0]}
    one = dialect.number(1)
    labels = [dialect.label(label) for label in model.classes]
    names = [f"proba_{label}" for label in model.classes]
    if model.link is Link.LOGIT:
        (score,) = scores
        threshold = dialect.number(model.threshold) if model.threshold else "0"
        clipped = dialect.clip(score, -_MAX_EXPONENT, _MAX_EXPONENT)
        return [], {
            "prediction": f"CASE WHEN {score} > {threshold} THEN {labels[1]} ELSE {labels[0]} END",
            names[0]: f"{one} / ({one} + EXP({clipped}))",
            names[1]: f"{one} / ({one} + EXP(-{clipped}))",
            "score": score,
        }
    best = "CASE top"
    exponentials = []
    odds = []
    results = {"prediction": "best"}
    for k, score in enumerate(scores):
        best += f" WHEN {score} THEN {labels[k]}"
        exponentials.append(f"EXP({dialect.clip(f'{score} - top', -_MAX_EXPONENT, 0)}) AS e{k}")
        odds.append(f"e{k}")
        results[names[k]] = f"e{k} / total"
    steps = [
        [*scores, f"{dialect.largest(scores)} AS top"],
        [f"{best} END AS best", *exponentials],
        ["best", *odds, f"{_total(odds)} AS total"],
    ]
    return steps, results


def _laid_out(
    steps: SQLSteps, model: Model, n_reasons: int, detail: bool
) -> tuple[list[list[str]], dict[str, str]]:
    """Return the select list of each step of a query, and the result's columns."""
    graph = Graph()
    reasons = []
    if n_reasons:
        attribution = Attribution(model.for_event("reasons"), graph)
        reasons = write_reasons(steps, attribution, n_reasons, detail)
    if model.card:
        scores, points = _card_score(steps, model.card)
    else:
        scores = _scores(steps, model, graph)
        points = []
    further, results = _decision(model, [score.text for score in scores], steps.dialect)
    lists = steps.select_lists([*scores, *points, *reasons])
    lists += [[*step, *(reason.text for reason in reasons)] for step in further]
    return lists, results | {extra.text: extra.text for extra in (*points, *reasons)}


def to_sql(
    model: Any,
    table: str | Sequence[str] = "data",
    dialect: str = "sqlite",
    keep_columns: Sequence[str] = (),
    *,
    reasons: int = 0,
    detail: bool = False,
) -> str:
    """Write one query that scores every row of a table.

    For a sum of terms, each term is one expression, from ``term_1`` on as in ``terms_``.
    In a scorecard's, each column is one ``CASE`` that gives its points.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package, which may be :ref:`wrapped <wrapped>`. If its columns
        had no names, they are ``x0``, ``x1`` and so on.
    table : str or sequence of str, default="data"
        The table or view with the raw columns, or its parts, such as ``("sales", "orders")``.
        Names are quoted, so their case matters in PostgreSQL.
    dialect : {"sqlite", "duckdb", "postgresql"}, default="sqlite"
        SQLite must be built with its math and JSON functions, as it is by default from 3.38.
    keep_columns : sequence of str, default=()
        Columns to pass through, such as a key. SQL promises no order of rows.
    reasons : int, default=0
        How many of :func:`skdssgp.explain.reasons` to return, as ``reason_1``, ``reason_2`` and so
        on. Only a :ref:`sum of terms <additive_model>` has them.
    detail : bool, default=False
        Whether the reasons say what about each column counts, as that function's do.

    Returns
    -------
    str
        A query for the kept columns, ``prediction``, ``proba_<label>`` for each class and, with
        two classes, ``score``, which is the decision function. A scorecard also has its total
        ``points``. A regressor has only ``prediction``.

    Raises
    ------
    ValueError
        If the engine would take two columns, or two ``proba_`` names, for one.
    """
    check_integer("reasons", reasons, 0, MAX_REASONS)
    check_flag("detail", detail)
    if detail and not reasons:
        raise ValueError("detail=True describes the reasons, so it needs reasons=1 or more.")
    fitted = (unwrap_sum(model, "reasons") if reasons else unwrap(model)).model
    check_option("dialect", dialect, DIALECTS)
    parts = checked_names("table", table)
    kept = checked_names("keep_columns", keep_columns)
    if not parts:
        raise ValueError("table must be a name.")
    engine = DIALECTS[dialect]()
    # The query's own tables must not hide the user's.
    stem = "stage" if parts[-1].lower().startswith("step") else "step"
    writer = SQLSteps(fitted, engine, stem)
    steps, results = _laid_out(writer, fitted, reasons, detail)
    if clashes := [name for name in kept if name.lower() in map(str.lower, results)]:
        raise ValueError(f"keep_columns has {clashes}, which the query itself returns.")
    names = [column.name for column in fitted.columns]
    used = [names[k] for k in fitted.used_columns]
    _require_distinct(dialect, "columns", names=[*names, *kept], used=[*used, *kept])
    # SQLite's results keep apart names that its tables could not.
    if dialect != "sqlite":
        _require_distinct(dialect, "result columns", names=results, used=results)
    width = max(map(len, steps))
    if len(steps) > MAX_STEPS or width + len(kept) > MAX_COLUMNS:
        raise ValueError(
            f"The model is too large for one query: it needs {len(steps)} steps of up to "
            f"{width} columns, and the limits are {MAX_STEPS} and {MAX_COLUMNS}."
        )

    origin = ".".join(map(identifier, parts)) + " AS source"
    clauses = [name + definition for definition, name in writer.samples.items()]
    carried = [f"source.{identifier(name)} AS k{i}" for i, name in enumerate(kept)]
    for number, step in enumerate(steps, start=1):
        listed = ",\n    ".join([*carried, *step])
        clauses.append(
            f"{stem}{number} AS (\n  SELECT\n    {listed}\n  FROM {origin}{engine.planner_fence}\n)"
        )
        origin = f"{stem}{number}"
        carried = [f"k{i}" for i in range(len(kept))]
    outputs = [*zip(kept, carried, strict=True), *results.items()]
    listed = ",\n  ".join(f"{text} AS {identifier(name)}" for name, text in outputs)
    return f"{engine.header}WITH {', '.join(clauses)}\nSELECT\n  {listed}\nFROM {origin}"


def _require_distinct(
    dialect: str, subject: str, names: Iterable[str], used: Iterable[str]
) -> None:
    """Raise if the engine cannot tell one of the ``used`` names from another of the ``names``."""
    key = DIALECTS[dialect]().name_key
    groups = defaultdict(set)
    for name in names:
        groups[key(name)].add(name)
    for name in used:
        alike = sorted(groups[key(name)])
        if len(alike) > 1:
            reason = (
                "cuts names at 63 bytes" if dialect == "postgresql" else "ignores case in names"
            )
            raise ValueError(
                f"The {subject} {alike} would be one in {dialect}, which {reason}. Rename the "
                "columns or the classes, and fit again."
            )
