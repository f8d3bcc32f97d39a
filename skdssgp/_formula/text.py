"""A model as plain text."""

from collections.abc import Iterable, Iterator

from .._model.features import CategoryFeature
from .._model.model import Link, Model
from .._model.operators import DIVISION_GUARD
from .graph import Node
from .notation import Notation
from .readable import Formula, ScoreFormula, by_column
from .times import time_kind

_WIDTH = 100


def _wrapped(opening: str, items: Iterable[str], closing: str = "") -> list[str]:
    """Return a list as lines that break between items, never inside a user's text."""
    lines, is_first = [opening], True
    for item in items:
        lines[-1] += "" if is_first else ","
        if len(lines[-1]) + len(item) > _WIDTH - 3:
            lines.append("    " + item)
        else:
            lines[-1] += item if is_first else " " + item
        is_first = False
    return [*lines[:-1], lines[-1] + closing]


def _rule(formula: Formula) -> list[str]:
    classes, score = formula.model.classes, formula.sums[0].name
    if formula.model.link.is_regression:
        return [f"Predict exp({score})." if formula.model.link is Link.LOG else f"Predict {score}."]
    if formula.model.link is Link.SOFTMAX:
        return [
            "Predict the class with the highest score. Probabilities are the softmax of the scores."
        ]
    return [
        f"Predict {classes[1]!r} if {score} > 0, else {classes[0]!r}.",
        f"The probability of {classes[1]!r} is 1 / (1 + exp(-{score})).",
    ]


def _sum(own: ScoreFormula, notation: Notation) -> Iterator[str]:
    if len(own.terms) == 1 and not own.intercept and own.terms[0].coefficient == 1:
        yield f"{own.raw_name} = {notation.use(own.terms[0].node)}"
    else:
        yield f"{own.raw_name} = {notation.coefficient(own.intercept)}"
        for number, coefficient, node in by_column(own.terms):
            line = f"    {'-' if coefficient < 0 else '+'} {notation.scaled(coefficient, node)}"
            yield f"{line:<76}  # term_{number}" if number else line
    if calibration := own.calibration:
        points = zip(
            map(notation.number, calibration.knots),
            map(notation.number, calibration.scores),
            strict=True,
        )
        opening = f"{own.name} = calibrate({own.raw_name}, {{"
        yield from _wrapped(opening, (f"{knot}: {score}" for knot, score in points), "})")


def by_value(feature: CategoryFeature, notation: Notation) -> list[tuple[str, float]]:
    """Return each category whose value is not an unseen one's, from the highest value down."""
    labels = map(notation.label, notation.columns[feature.column].categories or ())
    pairs = [*zip(labels, feature.values, strict=True), (notation.name("missing"), feature.missing)]
    return sorted((pair for pair in pairs if pair[1] != feature.unseen), key=lambda pair: -pair[1])


def _definition(node: Node, name: str, notation: Notation) -> list[str]:
    if node.op == "lookup":
        items = (
            f"{label}: {notation.number(value)}" for label, value in by_value(node.value, notation)
        )
        closing = f"}}.get({notation.definition(node)}, {notation.number(node.value.unseen)})"
        return _wrapped(f"{name} = {{", items, closing)
    if node.op == "member":
        sign = "not in" if node.value.negated else "in"
        opening = f"{name} = {notation.column(node.value.column)} {sign} {{"
        return _wrapped(opening, notation.listed(node.value), "}")
    return [f"{name} = {notation.definition(node)}"]


def _notes(formula: Formula, notation: Notation) -> Iterator[str]:
    ops = {node.op for node in formula.nodes}
    if ops & {"test", "member", "missing"}:
        yield "A condition counts as 1 if it holds, else as 0."
    if "nonzero" in ops:
        yield f"nonzero(v) is v, or 1 if abs(v) <= {DIVISION_GUARD:g}."
    if any(own.calibration for own in formula.sums):
        yield "calibrate joins its points by straight lines. At a distance d past either end it"
        yield "moves on by d / (d + w), where w is the distance between the ends."
    inputs = sorted((n for n in formula.nodes if n.op == "input"), key=lambda n: n.value.column)
    if any(time_kind(node, notation.columns) for node in inputs):
        yield "Dates and durations count in seconds, dates from 1970-01-01."
    if inputs:
        yield "Numeric columns are read as follows:"
    for node in inputs:
        f = node.value
        low, high, fill = (notation.value(node, x) for x in (f.low, f.high, f.fill))
        limits = f"clipped to [{low}, {high}], " if f.is_clipped else ""
        yield f"    {notation.column(f.column)}: {limits}{fill} if missing"


def write_text(model: Model) -> str:
    """Return the decision rule, the scores, their named parts, and notes on reading them."""
    formula = Formula(model)
    notation, sections = Notation(formula), [_rule(formula)]
    for k, own in enumerate(formula.sums):
        heading = [f"# Class {model.classes[k]!r}"] if model.link is Link.SOFTMAX else []
        sections.append([*heading, *_sum(own, notation)])
    # Steps come in the order of evaluation, and the tables of categories after them.
    named = sorted(
        formula.names.items(), key=lambda item: (not item[0].args, item[0].op == "lookup")
    )
    if named:
        sections.append(
            ["where", *(line for item in named for line in _definition(*item, notation))]
        )
    sections.append([*_notes(formula, notation)])
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"
