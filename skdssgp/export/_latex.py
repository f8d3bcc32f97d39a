"""A model as LaTeX equations."""

from collections.abc import Iterator, Sequence
from typing import Any

from .._formula.folding import Membership
from .._formula.notation import Notation, printable
from .._formula.readable import Formula, ScoreFormula
from .._model.model import Link
from .._model.operators import DIVISION_GUARD
from .._wrappers.unwrapping import unwrap

_ESCAPES = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
}
_BREAK = r" \\ &\qquad "


def _text(text: str) -> str:
    return r"\text{" + "".join(_ESCAPES.get(c, c) for c in printable(text)) + "}"


def _lines(items: Sequence[str]) -> str:
    return ("," + _BREAK).join(r",\ ".join(items[i : i + 3]) for i in range(0, len(items), 3))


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


def _sum(own: ScoreFormula, latex: _Latex) -> Iterator[str]:
    terms = (f"{'-' if c < 0 else '+'} {latex.scaled(c, node)}" for _, c, node in own.terms)
    yield f"{latex.name(own.raw_name)} &= " + _BREAK.join(
        [latex.coefficient(own.intercept), *terms]
    )
    if calibration := own.calibration:
        pairs = zip(
            map(latex.number, calibration.knots), map(latex.number, calibration.scores), strict=True
        )
        points = _lines([rf"{knot} \mapsto {score}" for knot, score in pairs])
        raw = latex.name(own.raw_name)
        yield rf"{latex.name(own.name)} &= \operatorname{{calibrate}}({raw};\ {points})"


def _equations(formula: Formula, latex: _Latex) -> Iterator[str]:
    classes, names = formula.model.classes, [latex.name(own.name) for own in formula.sums]
    if formula.model.link.is_regression:
        score = names[0]
        if formula.model.is_capped:
            offset = f" + {latex.use(formula.offset)}" if formula.offset else ""
            score = rf"\min({score}, {latex.number(formula.model.max_score)}{offset})"
        yield r"\hat{y} &= " + (rf"\exp({score})" if formula.model.link is Link.LOG else score)
    elif formula.model.link is Link.LOGIT:
        yield rf"P({latex.label(classes[1])}) &= 1 / (1 + \exp(-{names[0]}))"
        if threshold := formula.model.threshold:
            first, second = map(latex.label, classes)
            rule = rf"\text{{ if }} {names[0]} > {latex.number(threshold)}, \text{{ else }}"
            yield rf"\hat{{y}} &= {second} {rule} {first}"
    else:
        for label, name in zip(classes, names, strict=True):
            yield rf"P({latex.label(label)}) &\propto \exp({name})"
    for own in formula.sums:
        yield from _sum(own, latex)
    for node, name in formula.names.items():
        definition = latex.definition(node)
        if node.op == "lookup":
            items = []
            for labels, value in [
                *latex.entries(node.value),
                ([_text("other")], node.value.unseen),
            ]:
                items += [*labels[:-1], rf"{labels[-1]} \mapsto {latex.number(value)}"]
            table = _lines(items)
            definition = rf"\operatorname{{lookup}}({definition};\ {table})"
        yield f"{latex.name(name)} &= {definition}"
    for node in formula.inputs:
        f = node.value
        low, high, fill = (latex.value(node, x) for x in (f.low, f.high, f.fill))
        reading = (
            rf"\text{{clipped to }} [{low}, {high}], \text{{ and }} {fill} \text{{ if missing}}"
        )
        if f.column in formula.model.required_columns:
            reading = r"\text{an error if missing}"
        yield rf"{latex.column(f.column)} &: {reading}"
    if any(node.op == "nonzero" for node in formula.nodes):
        guard = latex.number(DIVISION_GUARD)
        yield rf"\operatorname{{nonzero}}(v) &= v \text{{ if }} |v| > {guard}, \text{{ else }} 1"


def to_latex(model: Any) -> str:
    """Write the formula in LaTeX, term by term.

    A condition in square brackets counts as 1 if it holds, else as 0. Dates and durations count
    in seconds.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package, which may be :ref:`wrapped <wrapped>`.

    Returns
    -------
    str
        An ``align*`` environment, which needs the ``amsmath`` package.
    """
    formula = Formula(unwrap(model).model)
    body = " \\\\\n".join(_equations(formula, _Latex.of(formula)))
    return f"\\begin{{align*}}\n{body}\n\\end{{align*}}\n"
