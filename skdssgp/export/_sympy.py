"""A model as a SymPy expression."""

import math
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from .._estimators.wrappers.unwrapping import unwrap
from .._formula.evaluation import FUNCTION_NODES
from .._formula.graph import Node
from .._formula.notation import Notation
from .._formula.plain import PlainFormula, with_simple_weights
from .._formula.readable import FoldedModel, ScoreFormula
from .._formula.times import time_kind, time_shift
from .._model.model import Calibration, Link
from .._model.operators import ELEMENTARY
from .._model.temporal import time_literal
from .._utils.decimals import significant, simple_fraction
from .._utils.optional import require

MAX_SIZE = 100_000
# SymPy rewrites exp(x - shift) as a product, whose factors overflow if the shift is large.
_MAX_SHIFT = 50


@cache
def _function(name: str) -> Any:
    """Return a SymPy function that stays unevaluated until it is given numbers.

    SymPy's own Piecewise, Min and Max take exponential time when they are nested, and the
    derivative of its Abs is undefined at zero.
    """
    sympy = require("sympy", "sympy")
    numeric: Any = {
        **FUNCTION_NODES,
        "step": lambda x: np.where(x > 0, 1.0, 0.0),
        "missing": lambda x: np.where(np.isnan(x), 1.0, 0.0),
        "read": lambda x, fill, low, high: np.clip(np.where(np.isnan(x), fill, x), low, high),
    }[name]

    def evaluate(cls: Any, *arguments: Any) -> Any:
        if all(argument.is_Number for argument in arguments):
            return sympy.Float(float(numeric(*map(float, arguments))), precision=53)
        return None

    def slope(self: Any, argindex: int = 1) -> Any:
        step = _function("step")
        x, *others = self.args
        if name in ("min", "max"):
            first = step(x - others[0] if name == "max" else others[0] - x)
            return first if argindex == 1 else 1 - first
        if name == "abs":
            return step(x) - step(-x)
        if name == "read" and argindex == 1:
            return step(x - others[1]) * step(others[2] - x)
        return step(_function("abs")(x)) if name == "nonzero" else sympy.S.Zero

    members = {
        "eval": classmethod(evaluate),
        "fdiff": slope,
        "_imp_": staticmethod(numeric),
        "is_real": True,
    }
    title = {"min": "minimum", "max": "maximum", "abs": "absolute"}.get(name, name)
    return type(sympy.Function)(title, (sympy.Function,), members)


@cache
def _time_type() -> Any:
    """Return a type of SymPy float that prints as its ``text``, a date or a duration."""

    class Time(require("sympy", "sympy").Float):  # type: ignore[misc]
        def _sympystr(self, printer: Any) -> str:
            return getattr(self, "text", None) or printer._print_Float(self)

        def __reduce_ex__(self, protocol: Any) -> Any:
            return Time.__base__, (float(self), 17)

    return Time


class _SympyBuilder:
    """Builds expressions that have the model's own structure."""

    # SymPy would otherwise spread each coefficient over the sum that it multiplies.
    evaluate = False

    def __init__(self, formula: FoldedModel, steps: bool) -> None:
        self.sympy = require("sympy", "sympy")
        self.formula = formula
        self.steps = steps
        self._columns = formula.model.columns
        self.equations: list[Any] = []
        self._notation = Notation.of(formula)
        self._indicators: dict[str, Any] = {}
        self._built: dict[Node, Any] = {}
        for node in formula.nodes:
            self._built[node] = self.define(formula.names.get(node), self._build(node))

    def define(self, name: str | None, expression: Any) -> Any:
        """Return a symbol that an equation defines, or without ``steps`` the expression itself."""
        if not self.steps or name is None:
            return expression
        symbol = self.sympy.Symbol(name)
        self.equations.append(self.sympy.Eq(symbol, expression, evaluate=False))
        return symbol

    def _number(self, value: float) -> Any:
        is_whole = value == math.floor(value) and abs(value) < 1e9
        return self.sympy.Integer(int(value)) if is_whole else self.sympy.Float(repr(value), 17)

    def _value(self, node: Node, value: float, sign: float = 1) -> Any:
        """Return ``sign`` times a value of the node, printed as a date if the node is one."""
        kind = time_kind(node, self._columns)
        if not kind or not value:
            return self._number(sign * value)
        time = _time_type()(repr(sign * value), 17)
        time.text = ("-" if sign < 0 else "") + time_literal(value, kind)
        return time

    def _linear(self, pairs: Any, constant: Any) -> Any:
        """Return a constant plus a weighted sum, given as pairs of a weight and an expression."""
        terms = [
            x if weight == 1 else self.sympy.Mul(self._number(weight), x, evaluate=self.evaluate)
            for weight, x in pairs
            if weight
        ]
        number = self._number(constant) if isinstance(constant, int | float) else constant
        if constant or not terms:
            terms.append(number)
        # Evaluating would turn a constant that prints as a date into a bare number.
        return self.sympy.Add(*terms, evaluate=self.evaluate and not hasattr(number, "text"))

    def _indicator(self, k: int, code: int | None) -> Any:
        """Return the symbol that is 1 if a cell has a category, or for None if it is missing."""
        column = self._columns[k]
        label = "missing" if code is None else self._notation.label((column.categories or ())[code])
        name = f"{column.name}={label}"
        if name not in self._indicators:
            self._indicators[name] = self.sympy.Symbol(self.formula.namer.exact(name))
        return self._indicators[name]

    def _leaf(self, node: Node) -> Any:
        feature = node.value
        if node.op == "lookup":
            values = [*enumerate(feature.values), (None, feature.missing)]
            pairs = [
                (value - feature.unseen, self._indicator(feature.column, code))
                for code, value in values
            ]
            return self._linear(pairs, feature.unseen)
        if node.op == "member":
            codes = [*feature.codes, None] if feature.missing else feature.codes
            sign, constant = (-1, 1) if feature.negated else (1, 0)
            return self._linear(
                [(sign, self._indicator(feature.column, code)) for code in codes], constant
            )
        symbol = self.sympy.Symbol(self._columns[feature.column].name)
        if node.op == "missing":
            return _function("missing")(symbol)
        if feature.column in self.formula.model.required_columns:
            return symbol
        return _function("read")(
            symbol, *(self._value(node, x) for x in (feature.fill, feature.low, feature.high))
        )

    def _build(self, node: Node) -> Any:
        sympy = self.sympy
        args = [self._built[arg] for arg in node.args]
        options = {"evaluate": self.evaluate}
        match node.op:
            case "number":
                return self._number(node.value)
            case "sum" if (shift := time_shift(node, self._columns)) is not None:
                sign = node.value[0]
                return self._linear([(sign, args[0])], self._value(node.args[0], shift, -sign))
            case "sum":
                return self._linear(zip(node.value, args, strict=False), node.value[-1])
            case "product" if node.args[0] is node.args[1]:
                return sympy.Pow(args[0], 2, **options)
            case "pow":
                return sympy.Pow(*args, **options)
            case "product":
                return sympy.Mul(*args, **options)
            case "ratio":
                return sympy.Mul(args[0], sympy.Pow(args[1], -1, **options), **options)
            case "test":
                sign, threshold = node.value
                side = 1 if sign in (">", "<=") else -1
                offset = self._value(node.args[0], threshold, -side)
                strict = _function("step")(self._linear([(side, args[0])], offset))
                return self._linear([(-1, strict)], 1) if "=" in sign else strict
            case name if name in ELEMENTARY:
                return getattr(sympy, name)(*args, **options)
        return _function(node.op)(*args) if args else self._leaf(node)

    def _calibrated(self, raw: Any, calibration: Calibration) -> Any:
        def clipped(low: float, high: float) -> Any:
            return _function("min")(_function("max")(raw, self._number(low)), self._number(high))

        ramps = []
        points = zip(calibration.knots, calibration.scores, strict=True)
        for (low, at_low), (high, at_high) in pairwise(points):
            slope = (at_high - at_low) / (high - low)
            ramps.append((slope, self._linear([(1, clipped(low, high))], -low)))
        first, last = calibration.knots[0], calibration.knots[-1]
        beyond = self._linear([(1, raw), (-1, clipped(first, last))], 0)
        spread = self._linear([(1, _function("abs")(beyond))], last - first)
        tail = self.sympy.Mul(beyond, self.sympy.Pow(spread, -1, evaluate=False), evaluate=False)
        return self._linear([*ramps, (1, tail)], calibration.scores[0])

    def prediction(self, score: Any) -> Any:
        """Return a regressor's prediction, given its score."""
        model = self.formula.model
        offset = self.formula.offset
        if model.is_capped:
            cap = self._linear([(1, self._built[offset])] if offset else [], model.max_score)
            score = _function("min")(score, cap)
        return self.sympy.exp(score, evaluate=self.evaluate) if model.link is Link.LOG else score

    def score(self, score: ScoreFormula) -> Any:
        raw = self._linear(
            [(weight, self._built[node]) for _, weight, node in score.terms], score.intercept
        )
        raw = self.define(score.raw_name, raw)
        if score.calibration:
            return self.define(score.name, self._calibrated(raw, score.calibration))
        return raw


def _shift(node: Node) -> float:
    """Return the constant of a sum once it is multiplied out, and 0 for any other node."""
    if node.op != "sum":
        return 0.0
    *weights, constant = node.value
    return constant + np.dot(weights, [_shift(arg) for arg in node.args])


class _PlainBuilder(_SympyBuilder):
    """Builds expressions in SymPy's standard form, which it can compare with others."""

    def __init__(self, formula: FoldedModel, steps: bool) -> None:
        exponents = (node.args[0] for node in formula.nodes if node.op == "exp")
        self.evaluate = all(abs(_shift(exponent)) <= _MAX_SHIFT for exponent in exponents)
        super().__init__(formula, steps)

    def _number(self, value: float) -> Any:
        fraction = simple_fraction(value)
        if fraction is None:
            return self.sympy.Float(significant(value, 15))
        return self.sympy.Rational(*fraction.as_integer_ratio())

    def _build(self, node: Node) -> Any:
        if node.op == "input":
            return self.sympy.Symbol(self._columns[node.value.column].name)
        if node.op == "abs":
            # Evaluating it would bring in the real and imaginary parts of the symbols.
            return self.sympy.Abs(self._built[node.args[0]], evaluate=False)
        return super()._build(node)


def _written_size(formula: FoldedModel) -> int:
    """Return about the most nodes that a score has, if its shared parts are written out."""
    sizes: dict[Node, int] = {}
    for node in formula.nodes:
        sizes[node] = 1 + sum(sizes[arg] for arg in set(node.args))
    return max(
        sum(sizes[term.node] for term in score.terms)
        * (len(score.calibration.knots) + 3 if score.calibration else 1)
        for score in formula.sums
    )


def to_sympy(model: Any, *, steps: bool = False, plain: bool = False) -> Any:
    """Give the decision function, or a regressor's prediction, as a SymPy expression.

    A numeric column is a symbol of its name, and may be NaN. A category is a symbol such as
    ``colour='red'`` or ``colour=missing`` that is 1 or 0. Beside SymPy's own, these functions
    occur: ``minimum``, ``maximum``, ``absolute``, ``step`` (1 above zero, else 0), ``nonzero`` and
    ``missing`` as in :func:`to_text`, and ``read(x, fill, low, high)``, which fills and clips.
    Dates and durations are seconds, dates from 1970-01-01; their constants print as such.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package, which may be :ref:`wrapped <wrapped>`.
    steps : bool, default=False
        Return equations that name each shared part once. One expression must repeat such parts,
        and is refused past 100,000 nodes, which a deep cascade can reach.
    plain : bool, default=False
        Give the :ref:`bare formula <plain>`, without guards, clipping or filling, so that SymPy can
        cancel it against a law. Integers and simple fractions are exact, and ``absolute`` is
        ``sympy.Abs``.

    Returns
    -------
    sympy.Expr or list
        The score, or with more than two classes a list of one for each. With ``steps``, a list of
        ``sympy.Eq`` in order of evaluation, which defines ``score``, or ``score_0`` and so on,
        and then a regressor's ``prediction``, or a wrapper's ``threshold`` on the score.
    """
    fitted = unwrap(model).model
    formula = PlainFormula(with_simple_weights(fitted)) if plain else FoldedModel(fitted)
    if not steps and _written_size(formula) > MAX_SIZE:
        raise ValueError(
            f"As one expression this model would have over {MAX_SIZE} nodes. Pass steps=True."
        )
    builder = (_PlainBuilder if plain else _SympyBuilder)(formula, steps)
    scores = [builder.score(score) for score in formula.sums]
    if formula.model.link.is_regression:
        scores = [builder.define(formula.namer.exact("prediction"), builder.prediction(scores[0]))]
    if threshold := formula.model.threshold:
        builder.define(formula.namer.exact("threshold"), builder.sympy.Float(threshold))
    if steps:
        return builder.equations
    return scores if len(scores) > 1 else scores[0]
