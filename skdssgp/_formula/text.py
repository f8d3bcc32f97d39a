"""A model as plain text."""

from collections import Counter
from collections.abc import Iterable, Iterator

from .._model.model import Link, Model
from .._model.operators import DIVISION_GUARD
from .graph import Node
from .notation import ATOM, Notation
from .ranking import N_LISTED, most_important, term_shares
from .readable import Formula, ScoreFormula, by_column
from .times import time_kind

_WIDTH = 100


class _TextNotation(Notation):
    """Leaves out what a boosted condition counts as on neutral cells, and collects that.

    ``neutral`` maps each test for such cells to the conditions and their values there.
    """

    def __init__(self, formula: Formula) -> None:
        self.neutral: dict[Node, list[tuple[Node, float]]] = {}
        self.conditions = formula.neutral_conditions if formula.model.is_sum_of_terms else set()
        super().__init__(formula.model.columns, formula.nodes, formula.names)

    def _write(self, node: Node) -> tuple[str, int]:
        if node not in self.conditions:
            return super()._write(node)
        condition, is_neutral = node.args
        self.neutral.setdefault(is_neutral, []).append((condition, node.value[1]))
        return self.use(condition), ATOM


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


def decision_rule(model: Model, score: str, offset: str = "the offset") -> list[str]:
    """Return the sentences that lead from the score of this name to a prediction."""
    classes = model.classes
    if model.is_capped:
        cap = f"{model.max_score} + {offset}" if model.has_offset else model.max_score
        return [f"Predict exp({score}), but at most exp({cap})."]
    if model.link.is_regression:
        return [f"Predict exp({score})." if model.link is Link.LOG else f"Predict {score}."]
    if model.link is Link.SOFTMAX:
        return [
            "Predict the class with the highest score. Probabilities are the softmax of the scores."
        ]
    return [
        f"Predict {classes[1]!r} if {score} > {model.threshold or 0}, else {classes[0]!r}.",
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


def _most_important(formula: Formula, notation: Notation) -> Iterator[str]:
    """Yield a list of the terms that move the scores most, unless the whole model is as short."""
    if len(shares := term_shares(formula.model)) <= N_LISTED:
        return
    yield f"The {N_LISTED} most important of {len(shares)} terms, with their shares of the effect:"
    is_single = len(formula.sums) == 1
    terms = {term.number: term for own in formula.sums for term in own.terms}
    for k in (k for k in most_important(shares) if k + 1 in terms):
        _, coefficient, node = terms[k + 1]
        sign = "-" if coefficient < 0 else "+"
        text = f"{sign} {notation.scaled(coefficient, node)}" if is_single else notation.use(node)
        yield f"  {shares[k]:4.0%}  {f'term_{k + 1}':<9} {text}"


def _definition(node: Node, name: str, notation: Notation) -> list[str]:
    if node.op == "lookup":
        return _wrapped(
            f"{name} = {{", notation.table(node.value), notation.table_ending(node.value)
        )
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
    inputs = formula.inputs
    if any(time_kind(node, notation.columns) for node in inputs):
        yield "Dates and durations count in seconds, dates from 1970-01-01."
    if inputs:
        yield "Numeric columns are read as follows:"
    for node in inputs:
        f = node.value
        low, high, fill = (notation.value(node, x) for x in (f.low, f.high, f.fill))
        limits = f"clipped to [{low}, {high}], " if f.is_clipped else ""
        gap = "an error" if f.column in formula.model.required_columns else fill
        yield f"    {notation.column(f.column)}: {limits}{gap} if missing"


def _neutral_notes(notation: _TextNotation) -> Iterator[str]:
    if notation.neutral:
        yield "A condition on a category that training did not have counts as its mean:"
    for test, conditions in notation.neutral.items():
        sign = "not in" if test.value.negated else "in"
        opening = f"if {notation.column(test.value.column)} {sign} {{"
        yield from (f"    {line}" for line in _wrapped(opening, notation.listed(test.value), "}:"))
        for condition, mean in conditions:
            yield f"        {notation.use(condition)} is {notation.coefficient(mean)}"


def write_text(model: Model, with_ranking: bool = True) -> str:
    """Return the decision rule, the scores, their named parts, and notes on reading them."""
    formula = Formula(model)
    notation = _TextNotation(formula)
    offset = notation.use(formula.offset) if formula.offset else ""
    sections = [decision_rule(model, formula.sums[0].name, offset)]
    sections.append([*_most_important(formula, notation)] if with_ranking else [])
    for k, own in enumerate(formula.sums):
        heading = [f"# Class {model.classes[k]!r}"] if model.link is Link.SOFTMAX else []
        sections.append([*heading, *_sum(own, notation)])
    # Steps come in the order of evaluation, and the tables of categories after them.
    uses = Counter(
        arg for node in formula.nodes if node not in notation.conditions for arg in node.args
    )
    uses.update(term.node for own in formula.sums for term in own.terms)
    uses.update([formula.offset] if formula.offset else [])
    uses.update(condition for own in notation.neutral.values() for condition, _ in own)
    named = sorted(
        ((node, name) for node, name in formula.names.items() if uses[node]),
        key=lambda item: (not item[0].args, item[0].op == "lookup"),
    )
    if named:
        sections.append(
            ["where", *(line for item in named for line in _definition(*item, notation))]
        )
    sections.append([*_notes(formula, notation), *_neutral_notes(notation)])
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"
