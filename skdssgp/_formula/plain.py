"""A model's bare formula: without guards, clipping, filling or a cap."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._model.features import NumericFeature
from .._model.model import MAX_LOG, Model
from .._utils.decimals import ROUNDING, significant, simple_fraction
from .._utils.typing import Floats
from .background import training_cells
from .evaluation import evaluate
from .folding import ConstantFolder, LinearForm, as_form
from .graph import Node
from .readable import FoldedModel, FoldedTerm
from .times import time_kind
from .unguarded import UnguardedGraph, without_neutral_cells

# The quantiles at which the sign of a part is tried.
_LEVELS = np.linspace(0, 1, 17)
# Multiplying out a shift of more than this many ranges of its column would cost printed digits.
_MAX_SHIFT = 100
# If a sum's first coefficient is below this or above its inverse, it is taken out of the sum.
_MODERATE = 1e-9
# Weights are fitted to outputs in float32, so a few of its last bits are rounding error.
_WEIGHT_ROUNDING = 5e-7


def with_simple_weights(model: Model) -> Model:
    """Return the model with each weight that is nearly a `simple_fraction` set to that."""

    def simple(weight: float) -> float:
        return float(simple_fraction(weight, _WEIGHT_ROUNDING) or weight)

    functions = (
        replace(f, weights=tuple(map(simple, f.weights)), intercept=simple(f.intercept))
        for f in model.functions
    )
    return replace(model, functions=tuple(functions))


def _typical_rows(model: Model) -> dict[int, Floats]:
    """Return rows in which all columns rise together, over the ranges that they had in training.

    Drawn independently, two columns of which one is always the larger would cross.
    """
    present = {k: cells[~np.isnan(cells)] for k, cells in training_cells(model).items()}
    for function in model.functions:
        for feature in function.features:
            if isinstance(feature, NumericFeature) and feature.is_clipped:
                limits = feature.low, feature.high
                present[feature.column] = np.append(present[feature.column], limits)
    return {
        k: np.quantile(cells if len(cells) else [-1.0], _LEVELS, method="nearest")
        for k, cells in present.items()
    }


class _PlainFolder(ConstantFolder):
    """Folds an `UnguardedGraph`, with one node for each column and no guard on a divisor."""

    def __init__(self, roots: Iterable[Node], model: Model) -> None:
        self._inputs = dict[int, Node]()
        self._rows = _typical_rows(model)
        self._columns = model.columns
        super().__init__(roots)

    def _stays_whole(self, node: Node) -> bool:
        return node.op != "sum"

    def _needs_origin(self, node: Node) -> bool:
        """Return whether a sum is a column minus a date, or minus a number far past its spread."""
        x, *others = node.args
        if others or x.op != "input":
            return False
        slope, shift = node.value
        spread = np.ptp(self._rows[x.value.column])
        is_far = spread > 0 and abs(shift) > _MAX_SHIFT * spread
        return slope == 1 and bool(is_far or time_kind(x, self._columns))

    def _addends(self, form: LinearForm) -> Iterator[tuple[Node | None, float]]:
        """Yield the weighted nodes of a form and of the sums in it. None stands for a constant."""
        yield None, form.constant
        for node, factor in form.parts.items():
            if node.op == "sum" and not self._needs_origin(node):
                yield from self._addends(LinearForm.of_sum(node).times(factor))
            else:
                yield node, factor

    def total(self, *forms: LinearForm) -> LinearForm:
        """Return the sum of some forms, multiplied out and without what cancels up to rounding."""
        by_node = defaultdict[Node | None, list[float]](list)
        for form in forms:
            for node, weight in self._addends(form):
                by_node[node].append(weight)
        kept: dict[Any, float] = {
            node: sum(weights)
            for node, weights in by_node.items()
            if abs(sum(weights)) > ROUNDING * max(map(abs, weights))
        }
        constant = kept.pop(None, 0.0)
        return LinearForm(kept, constant)

    def _absolute(self, form: LinearForm) -> LinearForm:
        """Return a form's absolute value, without ``abs`` if it keeps its sign on typical rows."""
        node = self.as_node(form)
        with np.errstate(all="ignore"):
            values = evaluate(node, self._rows)
        if not np.any(values < 0):
            return form
        if not np.any(values > 0):
            return self.total(form.times(-1))
        return as_form(self.graph.node("abs", node))

    def _without_scale(self, form: LinearForm) -> tuple[float, Node]:
        """Return a form as a size times a node. The size is 1, unless a column's scale shows."""
        size = abs(next(iter(form.parts.values())))
        if _MODERATE < size < 1 / _MODERATE or not 1e-150 < size < 1e150:
            return 1.0, self.as_node(form)
        parts = {node: significant(weight / size, 15) for node, weight in form.parts.items()}
        return size, self.as_node(LinearForm(parts, form.constant / size))

    def _quotient(self, a: LinearForm, b: LinearForm) -> LinearForm:
        """Return a ratio, with no scale left in a sum."""
        size, divisor = self._without_scale(b)
        if size != 1:
            a = a.times(1 / size)
            b = as_form(divisor)
        if not a.parts:
            return self._ratio(LinearForm({}, 1.0), b).times(a.constant)
        return self._ratio(a, b)

    def _factored(self, form: LinearForm, signed: bool = True) -> tuple[float, Node]:
        if len(form.parts) > 1:
            return self._without_scale(form)
        return super()._factored(form, signed)

    def _power(self, base: LinearForm, exponent: float) -> LinearForm:
        """Return a power, with any coefficient of its base taken out."""
        if base.constant:
            size, node = self._without_scale(base)
        else:
            size, node = self._factored(base, signed=False)
        # The power of the coefficient must stay within the range of floats.
        if abs(exponent * math.log10(size)) > 300:
            size = 1.0
            node = self.as_node(base)
        power = self.graph.node("pow", node, self.graph.number(exponent))
        return as_form(power, size**exponent)

    def _fold(self, node: Node) -> LinearForm:
        if node.op == "input":
            x = self.graph.node("input", value=node.value)
            return as_form(self._inputs.setdefault(node.value.column, x))
        if not node.args or node.op == "choose":
            return super()._fold(node)
        a, b = self.forms[node.args[0]], self.forms[node.args[-1]]
        match node.op:
            case "nonzero" if a.parts:
                return a
            case "sqrt" if a.parts:
                size, inner = self._without_scale(self._absolute(a))
                return as_form(self.graph.node("sqrt", inner), size**0.5)
            case "log" if a.parts:
                size, inner = self._without_scale(self._absolute(a))
                return LinearForm({self.graph.node("log", inner): 1.0}, math.log(size))
            case "pow" if a.parts:
                return self._power(self._absolute(a) if b.constant % 1 else a, b.constant)
            case "add" | "sub" if node.args[0].op != "input" or b.parts:
                return self.total(a, b if node.op == "add" else b.times(-1))
            case "div" if b.parts:
                return self._quotient(a, b)
        return super()._fold(node)


class PlainFormula(FoldedModel):
    """A formula that holds wherever no guard acts. ``totals`` has each of its sums as one node."""

    _max_shared = 24
    _max_line = 80
    _graph_type = UnguardedGraph
    _folder: _PlainFolder

    def __init__(self, model: Model) -> None:
        functions = (
            replace(f, features=without_neutral_cells(f.features)) for f in model.functions
        )
        super().__init__(replace(model, functions=tuple(functions), max_score=MAX_LOG))

    def _new_folder(self, outputs: Iterable[Node]) -> ConstantFolder:
        return _PlainFolder(outputs, self.model)

    def _arrange(self) -> list[Node]:
        self.totals = list[Node]()
        for score, function in enumerate(self.model.functions):
            formula = self.sums[score]
            addends = [as_form(node, coefficient) for _, coefficient, node in formula.terms]
            # The intercept comes in two parts, so that they can cancel.
            for constant in function.intercept, formula.intercept - function.intercept:
                addends.append(LinearForm({}, constant))
            total = self._folder.total(*addends)
            terms = [FoldedTerm(None, weight, node) for node, weight in total.parts.items()]
            self.sums[score] = formula._replace(intercept=total.constant, terms=terms)
            self.totals.append(self._folder.as_node(total))
        return self.totals
