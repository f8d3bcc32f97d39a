"""A folded formula of one numeric column, as a polynomial on each of some ranges.

The arithmetic is decimal, so that a threshold that is round on paper comes out round, and slopes
that cancel leave nothing.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Context, Decimal, localcontext
from itertools import groupby
from typing import NamedTuple, TypeVar

from .._model.bins import Edge
from .._utils.decimals import significant
from .graph import Node, reachable

# The coefficient of each product of nodes. The column is the only ``input`` among those, and the
# others are parts that are no polynomial, such as a logarithm.
Polynomial = dict[tuple[Node, ...], Decimal]
FIRST, LAST = Edge(-math.inf), Edge(math.inf, is_closed=False)
# Past any of these limits, a formula is easier to read as it stands than multiplied out.
_MAX_DEGREE = 4
_MAX_MONOMIALS = 12
_MAX_PIECES = 32
_MAX_NODES = 150
# The rising functions that `inverse` undoes.
INVERTIBLE = "log", "sqrt", "exp"
_DECIMALS = Context(prec=60, traps=[])
T = TypeVar("T")


class Span(NamedTuple):
    """The numbers that are past the edge ``low`` and not past ``high``."""

    low: Edge
    high: Edge


Piece = tuple[Span, Polynomial]


def is_short(node: Node) -> bool:
    """Return whether a formula is short enough that rewriting it may help a reader."""
    return len(reachable([node])) <= _MAX_NODES


def inverse(function: str, value: float) -> float:
    """Return where ``log``, ``sqrt`` or ``exp`` reaches a value; -inf if it is always above."""
    if function == "log":
        return significant(math.exp(min(value, 700)), 12)
    if function == "sqrt":
        return significant(value * value, 12) if value >= 0 else -math.inf
    return significant(math.log(value), 12) if value > 0 else -math.inf


def _constant(value: float) -> Polynomial:
    return {(): Decimal(repr(value))} if value else {}


def _variable(node: Node) -> Polynomial:
    return {(node,): Decimal(1)}


def weighted_sum(addends: Iterable[tuple[float | Decimal, Polynomial]]) -> Polynomial:
    """Return the sum of some polynomials, each times a number."""
    total = defaultdict[tuple[Node, ...], Decimal](Decimal)
    with localcontext(_DECIMALS):
        for weight, polynomial in addends:
            for monomial, coefficient in polynomial.items():
                total[monomial] += Decimal(str(weight)) * coefficient
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def _product(a: Polynomial, b: Polynomial) -> Polynomial:
    return weighted_sum(
        (coefficient, {tuple(sorted(left + right, key=lambda node: node.index)): other})
        for left, coefficient in a.items()
        for right, other in b.items()
    )


def _difference(a: Polynomial, b: Polynomial) -> Polynomial:
    return weighted_sum([(1, a), (-1, b)])


def substituted(polynomial: Polynomial, shifted: Node, origin: float) -> Polynomial:
    """Return the polynomial in terms of ``shifted``, which is its column less an ``origin``."""
    column = _variable(shifted) | _constant(origin)
    addends = []
    for monomial, coefficient in polynomial.items():
        product = _constant(1)
        for node in monomial:
            product = _product(product, column if node.op == "input" else _variable(node))
        addends.append((coefficient, product))
    return weighted_sum(addends)


class _EdgeWithin(Exception):
    """A formula changes at an edge inside the range that was tried."""

    def __init__(self, edge: Edge) -> None:
        self.edge = edge


class _Restriction:
    """Finds the polynomials of nodes on one range of cells, or an edge inside it."""

    def __init__(self, span: Span, column: Node) -> None:
        self._span = span
        self._column = column
        self._found = dict[Node, Polynomial]()

    def polynomial(self, node: Node) -> Polynomial:
        """Return a node multiplied out, or else as a variable of its own."""
        if node not in self._found:
            found = self._multiplied_out(node)
            if (
                found is None
                or len(found) > _MAX_MONOMIALS
                or any(len(monomial) > _MAX_DEGREE for monomial in found)
            ):
                found = _variable(node)
            self._found[node] = found
        return self._found[node]

    def _multiplied_out(self, node: Node) -> Polynomial | None:
        args = map(self.polynomial, node.args)
        match node.op:
            case "number":
                return _constant(node.value)
            case "input":
                return _variable(self._column)
            case "missing":
                return {}
            case "sum":
                return weighted_sum(zip(node.value, [*args, _constant(1)], strict=True))
            case "product":
                return _product(*args)
            case "test":
                sign, threshold = node.value
                excess = _difference(next(args), _constant(threshold))
                is_above = self._is_positive(excess, at_zero=sign in (">=", "<"))
                if is_above is None:
                    return None
                return _constant(1) if is_above == sign.startswith(">") else {}
            case "min" | "max":
                a, b = args
            case "abs":
                (a,) = args
                b = _difference({}, a)
            case _:
                return None
        is_greater = self._is_positive(_difference(a, b), at_zero=None)
        if is_greater is None:
            return None
        return b if is_greater == (node.op == "min") else a

    def _is_positive(self, polynomial: Polynomial, at_zero: bool | None) -> bool | None:
        """Return whether a polynomial is above zero; None if that cannot be solved.

        Zero itself counts as ``at_zero``. None says that it may count as either.
        """
        constant = polynomial.get((), Decimal(0))
        match [monomial for monomial in polynomial if monomial]:
            case []:
                return constant > 0 if constant else bool(at_zero)
            case [(variable,)]:
                slope = polynomial[variable,]
                root = float(_DECIMALS.divide(-constant, slope))
                if abs(slope) != 1:
                    root = significant(root, 14)
                at_root = None if at_zero is None else at_zero == (slope > 0)
                exceeds = self._exceeds(variable, root + 0.0, at_root)
                return None if exceeds is None else exceeds == (slope > 0)
        return None

    def _exceeds(self, node: Node, bound: float, at_bound: bool | None) -> bool | None:
        """Return whether a variable is above a bound, in the manner of `_is_positive`."""
        if node.op in INVERTIBLE and not math.isinf(bound):
            bound = inverse(node.op, bound)
        if math.isinf(bound):
            return bound < 0
        if node.op in INVERTIBLE:
            excess = _difference(self._unguarded(node.args[0]), _constant(bound))
            return self._is_positive(excess, at_bound)
        if node.op == "input":
            low, high = self._span
            if Edge(bound, is_closed=at_bound is False) <= low:
                return True
            edge = Edge(bound, is_closed=not at_bound)
            if edge >= high or (at_bound is None and bound == high.value):
                return False
            raise _EdgeWithin(edge)
        if node.op == "ratio":
            numerator = self.polynomial(node.args[0])
            divisor = self._unguarded(node.args[1])
            is_positive = self._is_positive(divisor, at_zero=None)
            if is_positive is not None:
                sign = 1 if is_positive else -1
                excess = weighted_sum([(sign, numerator), (-sign * bound, divisor)])
                return self._is_positive(excess, at_bound)
        return None

    def _unguarded(self, node: Node) -> Polynomial:
        """Return the polynomial of a divisor or of a function's argument, which may be guarded."""
        if node.op == "nonzero":
            inner = self.polynomial(node.args[0])
            is_positive = self._is_positive(inner, at_zero=False)
            is_negative = self._is_positive(_difference({}, inner), at_zero=False)
            if None not in (is_positive, is_negative):
                return inner if is_positive or is_negative else _constant(1)
        return self.polynomial(node)


def joined(pieces: Sequence[tuple[Span, T]]) -> list[tuple[Span, T]]:
    """Return consecutive ranges with their contents, with equal neighbours made one."""
    merged = list[tuple[Span, T]]()
    for content, run in groupby(pieces, key=lambda piece: piece[1]):
        spans = [span for span, _ in run]
        merged.append((Span(spans[0].low, spans[-1].high), content))
    return merged


def pieces(node: Node, column: Node) -> list[Piece]:
    """Return the pieces of a formula of the ``input`` node ``column``, on cells that are present.

    They apply to the column as it is clipped, so the first and the last have no end.
    """
    found = list[Piece]()
    waiting = [Span(Edge(column.value.low, is_closed=False), Edge(column.value.high))]
    while waiting and is_short(node) and len(found) + len(waiting) <= _MAX_PIECES:
        span = waiting.pop()
        low, high = span
        try:
            polynomial = _Restriction(span, column).polynomial(node)
        except _EdgeWithin as within:
            waiting += Span(within.edge, high), Span(low, within.edge)
        else:
            found.append((Span(low if found else FIRST, high if waiting else LAST), polynomial))
    return [(Span(FIRST, LAST), _variable(node))] if waiting else joined(found)
