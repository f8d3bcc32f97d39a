"""A model as LaTeX equations."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from .._estimators.wrappers.unwrapping import unwrap
from .._formula.compact import PlainNotation
from .._formula.folding import Membership
from .._formula.notation import PRODUCT, SUM, Notation, Written, printable
from .._formula.plain import PlainFormula, with_simple_weights
from .._formula.readable import FoldedModel, ScoreFormula
from .._model.model import Link, Model
from .._utils.decimals import simple_fraction

_ESCAPES = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
_BREAK = r" \\ &\qquad "
# A plain sum of more terms than this gets a line for each.
_MAX_ON_A_LINE = 4


def _text(text: str) -> str:
    return r"\text{" + printable(text).translate(str.maketrans(_ESCAPES)) + "}"


def _lines(items: Sequence[str]) -> str:
    """Return a list with three items on each line."""
    lines = (r",\ ".join(items[start : start + 3]) for start in range(0, len(items), 3))
    return ("," + _BREAK).join(lines)


class _Latex(Notation):
    times = r" \cdot "

    def membership(self, members: Membership) -> str:
        sign = r"\notin" if members.negated else r"\in"
        return rf"{self.column(members.column)} {sign} \{{{_lines(self.listed(members))}\}}"

    def column(self, index: int) -> str:
        return _text(self.columns[index].name)

    def label(self, label: Any) -> str:
        return self.number(label) if isinstance(label, float) else _text(repr(label))

    def name(self, name: str) -> str:
        return _text(name)

    def number(self, value: float) -> str:
        digits, _, power = super().number(value).partition("e")
        return rf"{digits} \times 10^{{{int(power)}}}" if power else digits

    def condition(self, text: str) -> str:
        return f"[{text}]"

    def comparison(self, left: str, sign: str, right: str) -> str:
        return super().comparison(left, {"<=": r"\le", ">=": r"\ge"}.get(sign, sign), right)

    def power(self, base: str, exponent: float) -> str:
        return f"{{{base}}}^{{{self.number(exponent)}}}"

    def call(self, function: str, arguments: Sequence[str]) -> str:
        return super().call(rf"\operatorname{{{function}}}", arguments)


class _PlainLatex(PlainNotation, _Latex):
    """Writes fractions, roots and functions as they are set in print."""

    power = _Latex.power

    def column(self, index: int) -> str:
        name = self.columns[index].name
        return name if len(name) == 1 and name.isascii() and name.isalpha() else _text(name)

    def label(self, label: Any) -> str:
        return _Latex.number(self, label) if isinstance(label, float) else super().label(label)

    def is_split(self, coefficient: Fraction) -> bool:
        return True

    def fraction(self, value: float) -> str | None:
        fraction = simple_fraction(value)
        if not fraction:
            return None
        numerator, denominator = abs(fraction).as_integer_ratio()
        size = rf"\frac{{{numerator}}}{{{denominator}}}" if denominator > 1 else str(numerator)
        return f"-{size}" if value < 0 else size

    def quotient(self, above: Sequence[Written], below: Sequence[Written]) -> str:
        top, bottom = (
            self.joined(factors, PRODUCT if len(factors) > 1 else SUM) for factors in (above, below)
        )
        return rf"\frac{{{top}}}{{{bottom}}}"

    def bracket(self, text: str) -> str:
        # A pair of \left and \right cannot span lines, as a long list of categories does.
        return f"({text})" if _BREAK in text else rf"\left({text}\right)"

    def call(self, function: str, arguments: Sequence[str]) -> str:
        inside = ", ".join(arguments)
        if function == "sqrt":
            return rf"\sqrt{{{inside}}}"
        if function == "abs":
            return rf"\lvert {inside} \rvert"
        if function == "missing":
            return super().call(function, arguments)
        return "\\" + function + self.bracket(inside)


def _terms(score: ScoreFormula, latex: _Latex) -> str:
    """Return a sum with a line for each term."""
    lines = [
        f"{'-' if weight < 0 else '+'} {latex.scaled(weight, node)}"
        for _, weight, node in score.terms
    ]
    if score.intercept or not lines:
        lines.insert(0, latex.coefficient(score.intercept))
    return _BREAK.join(lines).removeprefix("+ ")


def _score(score: ScoreFormula, raw: str, latex: _Latex) -> Iterator[str]:
    """Yield the equations of a score, whose sum is written ``raw``."""
    name = latex.name(score.raw_name)
    yield f"{name} &= {raw}"
    if calibration := score.calibration:
        pairs = zip(calibration.knots, calibration.scores, strict=True)
        points = _lines([rf"{latex.number(x)} \mapsto {latex.number(y)}" for x, y in pairs])
        yield rf"{latex.name(score.name)} &= \operatorname{{calibrate}}({name};\ {points})"


def _predictions(formula: FoldedModel, latex: _Latex) -> Iterator[str]:
    """Yield the equations that lead from the scores to a prediction."""
    model = formula.model
    labels = [latex.label(label) for label in model.classes]
    names = [latex.name(score.name) for score in formula.sums]
    name = names[0]
    if model.link.is_regression:
        if model.is_capped:
            offset = f" + {latex.use(formula.offset)}" if formula.offset else ""
            name = rf"\min({name}, {latex.number(model.max_score)}{offset})"
        yield r"\hat{y} &= " + (rf"\exp({name})" if model.link is Link.LOG else name)
    elif model.link is Link.LOGIT:
        yield rf"P({labels[1]}) &= 1 / (1 + \exp(-{name}))"
        if model.threshold:
            rule = rf"\text{{ if }} {name} > {latex.number(model.threshold)}, \text{{ else }}"
            yield rf"\hat{{y}} &= {labels[1]} {rule} {labels[0]}"
    else:
        for label, name in zip(labels, names, strict=True):
            yield rf"P({label}) &\propto \exp({name})"


def _definitions(formula: FoldedModel, latex: _Latex) -> Iterator[str]:
    for node, name in formula.names.items():
        definition = latex.definition(node)
        if node.op == "lookup":
            items = []
            for labels, value in latex.entries(node.value):
                items += [*labels[:-1], rf"{labels[-1]} \mapsto {latex.number(value)}"]
            items.append(rf"\text{{other}} \mapsto {latex.number(node.value.unseen)}")
            definition = rf"\operatorname{{lookup}}({definition};\ {_lines(items)})"
        yield f"{latex.name(name)} &= {definition}"


def _equations(model: Model) -> Iterator[str]:
    formula = FoldedModel(model)
    latex = _Latex.of(formula)
    yield from _predictions(formula, latex)
    for score in formula.sums:
        yield from _score(score, _terms(score, latex), latex)
    yield from _definitions(formula, latex)
    for node in formula.inputs:
        feature = node.value
        low, high, fill = (latex.value(node, x) for x in (feature.low, feature.high, feature.fill))
        reading = (
            rf"\text{{clipped to }} [{low}, {high}], \text{{ and }} {fill} \text{{ if missing}}"
        )
        if feature.column in model.required_columns:
            reading = r"\text{an error if missing}"
        yield rf"{latex.column(feature.column)} &: {reading}"
    if any(node.op == "nonzero" for node in formula.nodes):
        yield r"\operatorname{nonzero}(v) &= v \text{ if } v \neq 0, \text{ else } 1"


def _plain_equations(model: Model) -> Iterator[str]:
    formula = PlainFormula(with_simple_weights(model))
    latex = _PlainLatex.of(formula)
    sums = [
        latex.use(total) if len(score.terms) <= _MAX_ON_A_LINE else _terms(score, latex)
        for score, total in zip(formula.sums, formula.totals, strict=True)
    ]
    if model.link is Link.IDENTITY:
        yield rf"\hat{{y}} &= {sums[0]}"
    else:
        yield from _predictions(formula, latex)
        for score, raw in zip(formula.sums, sums, strict=True):
            yield from _score(score, raw, latex)
    yield from _definitions(formula, latex)


def to_latex(model: Any, *, plain: bool = False) -> str:
    """Write the formula in LaTeX, term by term.

    A condition in square brackets counts as 1 if it holds, else as 0. Dates and durations count
    in seconds.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package, which may be :ref:`wrapped <wrapped>`.
    plain : bool, default=False
        Give the :ref:`bare formula <plain>`, without guards, clipping or filling, and with
        fractions and roots as they are set in print.

    Returns
    -------
    str
        An ``align*`` environment, which needs the ``amsmath`` package.
    """
    equations = (_plain_equations if plain else _equations)(unwrap(model).model)
    body = " \\\\\n".join(equations)
    return f"\\begin{{align*}}\n{body}\n\\end{{align*}}\n"
