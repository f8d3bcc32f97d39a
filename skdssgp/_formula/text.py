"""A model as plain text."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from .._model.card import Card
from .._model.model import Link, Model
from .._model.operators import EXP_HIGH, EXP_LOW, LIMIT
from .compact import PlainNotation, is_smooth
from .effects import Effect, FormulaByColumn, RangeTable, card_effects
from .graph import Node
from .notation import ATOM, Notation, Written, signed
from .plain import PlainFormula
from .readable import FoldedModel, NameAllocator, ScoreFormula
from .times import time_kind

# The characters in a line.
_WIDTH = 100
# The parts that the ranking at the head of a long text lists.
_N_LISTED = 10


class NeutralNotation(Notation):
    """Writes conditions on categories without the value that they take on neutral cells.

    ``neutral`` maps each test for such cells to the conditions and their values there. ``named``
    has the parts that need a definition, and their names.
    """

    def __init__(self, formula: FoldedModel) -> None:
        self.neutral: dict[Node, list[tuple[Node, float]]] = {}
        self.conditions = formula.neutral_conditions if formula.model.is_sum_of_terms else set()
        super().__init__(formula.model.columns, formula.nodes, formula.names)
        read = {arg for node in formula.nodes if node not in self.conditions for arg in node.args}
        read.update(formula.roots)
        read.update(condition for means in self.neutral.values() for condition, _ in means)
        # Steps come in the order of evaluation, and the tables of categories after them.
        self.named = sorted(
            ((node, name) for node, name in formula.names.items() if node in read),
            key=lambda item: (not item[0].args, item[0].op == "lookup"),
        )

    def _write(self, node: Node) -> Written:
        if node not in self.conditions:
            return super()._write(node)
        condition, is_neutral = node.args
        self.neutral.setdefault(is_neutral, []).append((condition, node.value[1]))
        return self.use(condition), ATOM


def _wrapped(opening: str, items: Iterable[str], closing: str = "") -> list[str]:
    """Return a list as lines that break between items, never inside a user's text."""
    lines = [opening]
    separator = ""
    for item in items:
        line = lines[-1] + separator.rstrip()
        if len(line) + len(item) > _WIDTH - 3:
            lines[-1:] = line, "    " + item
        else:
            lines[-1] += separator + item
        separator = ", "
    lines[-1] += closing
    return lines


def _rule_in_points(model: Model, card: Card) -> str:
    """Return the sentence that gives a card's threshold as a total, for its event."""
    event = 1 if model.event is None else model.event
    totals = np.array(card.totals)
    flagged, other = model.classes[event], model.classes[1 - event]
    is_flagged = (card.intercept + card.slope * totals > model.threshold) == bool(event)
    if not is_flagged.any():
        return f"Predict {other!r} for any total of points."
    if (card.slope > 0) == bool(event):
        return f"Predict {flagged!r} if points >= {totals[is_flagged].min()}, else {other!r}."
    return f"Predict {flagged!r} if points <= {totals[is_flagged].max()}, else {other!r}."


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
    rule = f"{classes[1]!r} if {score} > {model.threshold or 0}, else {classes[0]!r}."
    chance = f"The probability of {classes[1]!r} is 1 / (1 + exp(-{score}))."
    if model.card:
        return [_rule_in_points(model, model.card), f"That is {rule}", chance]
    return [f"Predict {rule}", chance]


def _commented(line: str, numbers: Sequence[int | None]) -> str:
    """Return a line of a sum with the term that it comes from, or the number of those."""
    if len(numbers) > 1:
        return f"{line:<76}  # {len(numbers)} terms"
    return f"{line:<76}  # term_{numbers[0]}" if any(numbers) else line


def _sum(formula: ScoreFormula, effects: list[Effect], notation: Notation) -> Iterator[str]:
    """Yield the lines of one score."""
    name, raw_name, intercept, terms, calibration = formula
    if len(terms) == 1 and not intercept and terms[0].coefficient == 1 and not effects:
        yield f"{raw_name} = {notation.use(terms[0].node)}"
    else:
        yield f"{raw_name} = {notation.coefficient(intercept)}"
        for effect in effects:
            yield _commented(f"    + {effect.name}", effect.numbers)
        for number, coefficient, node in sorted(terms, key=lambda term: term.number or 0):
            yield _commented(f"    {notation.addend(coefficient, node)}", [number])
    if calibration:
        points = (
            f"{notation.number(knot)}: {notation.number(score)}"
            for knot, score in zip(calibration.knots, calibration.scores, strict=True)
        )
        yield from _wrapped(f"{name} = calibrate({raw_name}, {{", points, "})")


def _most_important(formula: FormulaByColumn, notation: Notation) -> Iterator[str]:
    """Yield a list of the parts that move the scores most, unless the whole model is as short."""
    shares = formula.shares
    if len(shares) <= _N_LISTED:
        return
    yield f"The {_N_LISTED} most important of {len(shares)} parts, with their shares of the effect:"
    for part in sorted(shares, key=lambda part: -shares[part])[:_N_LISTED]:
        text = notation.use(part) if isinstance(part, Node) else notation.column(part)
        yield f"  {shares[part]:4.0%}  {text}"


def _aligned(rows: Sequence[tuple[str, str]]) -> Iterator[str]:
    """Return a line for each key and value of a table, with the values below each other."""
    width = min(max((len(key) for key, _ in rows), default=0), _WIDTH // 2) + 1
    return (f"    {key + ':':<{width}} {value}," for key, value in rows)


def _effect(effect: Effect, notation: Notation) -> Iterator[str]:
    """Yield the table of a column's effect on one score."""
    yield f"{effect.name} = {{"
    k = effect.column
    if isinstance(effect.table, RangeTable):
        by_span, (missing,) = effect.table
        rows = [(notation.within(k, span), notation.linear(form)) for span, (form,) in by_span]
        rows.append((notation.absence(k), notation.coefficient(missing)))
        yield from _aligned(rows)
        yield "    }[True]"
        return
    (table,) = effect.table
    entries = [(labels, notation.coefficient(value)) for labels, value in notation.entries(table)]
    singles = _aligned([(labels[0], value) for labels, value in entries if len(labels) == 1])
    for labels, value in entries:
        if len(labels) == 1:
            yield next(singles)
        else:
            yield from _wrapped("    (", labels, f"): {value},")
    yield f"    }}.get({notation.column(k)}, {notation.coefficient(table.unseen)})"


def _definition(node: Node, name: str, notation: Notation) -> list[str]:
    value = node.value
    match node.op:
        case "lookup":
            return _wrapped(f"{name} = {{", notation.table(value), notation.table_ending(value))
        case "member":
            opening = f"{name} = {notation.membership_opening(value)}"
            return _wrapped(opening, notation.listed(value), "}")
    return [f"{name} = {notation.definition(node)}"]


def _where(
    effects: Iterable[Effect], named: Iterable[tuple[Node, str]], notation: Notation
) -> list[str]:
    """Return the section that defines the tables of effects, and then the named parts."""
    lines = [line for effect in effects for line in _effect(effect, notation)]
    for node, name in named:
        lines += _definition(node, name, notation)
    return ["where", *lines] if lines else []


def notes(formula: FoldedModel) -> Iterator[str]:
    """Yield lines that say how to read the conditions, functions and dates of a formula."""
    ops = {node.op for node in formula.nodes}
    if ops & {"test", "within", "member", "missing"}:
        yield "A condition counts as 1 if it holds, else as 0."
    if "nonzero" in ops:
        yield "nonzero(v) is v, or 1 if v is 0."
    if any(score.calibration for score in formula.sums):
        yield "calibrate joins its points by straight lines. At a distance d past either end it"
        yield "moves on by d / (d + w), where w is the distance between the ends."
    if any(time_kind(node, formula.model.columns) for node in formula.inputs):
        yield "Dates and durations count in seconds, dates from 1970-01-01."


def _table_notes(effects: Iterable[Effect]) -> Iterator[str]:
    if any(isinstance(effect.table, RangeTable) for effect in effects):
        yield "A table of ranges gives the value on the last of its lines that is true."


def _input_notes(formula: FoldedModel, notation: Notation) -> Iterator[str]:
    """Yield how each numeric column is clipped and filled."""
    inputs = formula.inputs
    if inputs:
        yield "Numeric columns are read as follows:"
    for node in inputs:
        feature = node.value
        low, high, fill = (
            notation.value(node, x) for x in (feature.low, feature.high, feature.fill)
        )
        limits = f"clipped to [{low}, {high}], " if feature.is_clipped else ""
        gap = "an error" if feature.column in formula.model.required_columns else fill
        yield f"    {notation.column(feature.column)}: {limits}{gap} if missing"


def _neutral_notes(notation: NeutralNotation) -> Iterator[str]:
    if notation.neutral:
        yield "A condition on a category that training did not have counts as its mean:"
    for test, conditions in notation.neutral.items():
        opening = f"if {notation.membership_opening(test.value)}"
        for line in _wrapped(opening, notation.listed(test.value), "}:"):
            yield f"    {line}"
        for condition, mean in conditions:
            yield f"        {notation.use(condition)} is {notation.coefficient(mean)}"


def _card_sections(model: Model, card: Card) -> list[list[str]]:
    namer = NameAllocator(column.name for column in model.columns)
    score = namer.exact("score")
    total = namer.exact("points")
    notation = Notation(model.columns, [], {})
    effects = [*card_effects(card, model.columns, namer)]
    slope = signed(card.slope, notation.number(abs(card.slope)))
    addends = "\n    + ".join(effect.name for effect in effects) or "0"
    return [
        decision_rule(model, score),
        [f"{score} = {notation.number(card.intercept)} {slope} * {total}", f"{total} = {addends}"],
        _where(effects, [], notation),
        [*_table_notes(effects)],
    ]


def _formula_sections(model: Model, with_ranking: bool) -> list[list[str]]:
    formula = FormulaByColumn(model)
    notation = NeutralNotation(formula)
    offset = notation.use(formula.offset) if formula.offset else ""
    sections = [decision_rule(model, formula.sums[0].name, offset)]
    if with_ranking:
        sections.append([*_most_important(formula, notation)])
    for k, score in enumerate(formula.sums):
        heading = [f"# Class {model.classes[k]!r}"] if model.link is Link.SOFTMAX else []
        effects = [effect for effect in formula.effects if k in effect.scores]
        sections.append([*heading, *_sum(score, effects, notation)])
    all_notes = [
        *_table_notes(formula.effects),
        *notes(formula),
        *_input_notes(formula, notation),
        *_neutral_notes(notation),
    ]
    return [*sections, _where(formula.effects, notation.named, notation), all_notes]


def _guard_notes(formula: FoldedModel) -> Iterator[str]:
    """Yield what the guards do that a plain formula leaves out."""
    ops = {node.op for node in formula.nodes}
    yield f"The model clips the result of each step to [{-LIMIT:g}, {LIMIT:g}]."
    if ops & {"ratio", "pow"}:
        yield "Where a step would divide by 0, it divides by 1."
    if ops & {"log", "sqrt", "pow"}:
        yield "Logarithms, roots and fractional powers are taken of absolute values."
    if "log" in ops:
        yield "The logarithm of 0 counts as 0."
    if "exp" in ops:
        yield f"The argument of exp is clipped to [{EXP_LOW:g}, {EXP_HIGH:g}]."


def _equation_sections(model: Model) -> list[list[str]]:
    """Return the sections of a regressor that is one formula without conditions, or else none."""
    if not model.link.is_regression or model.n_terms != 1 or model.has_offset:
        return []
    formula = PlainFormula(model)
    # An equation may have constants that go by category.
    if not is_smooth(node for node in formula.nodes if node.op != "lookup"):
        return []
    notation = PlainNotation.of(formula)
    name = formula.sums[0].name
    return [
        decision_rule(model, name),
        [f"{name} = {notation.use(formula.totals[0])}"],
        _where([], formula.names.items(), notation),
        [*_guard_notes(formula), *notes(formula), *_input_notes(formula, notation)],
    ]


def write_text(model: Model, with_ranking: bool = True) -> str:
    """Return the decision rule, the scores, their tables and named parts, and notes on them."""
    if model.card:
        sections = _card_sections(model, model.card)
    else:
        sections = _equation_sections(model) or _formula_sections(model, with_ranking)
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"
