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
# Past these, a formula is easier to read as it stands than multiplied out.
_MAX_DEGREE, _MAX_MONOMIALS, _MAX_PIECES, _MAX_NODES = 4, 12, 32, 150
_DECIMALS, _ONE = Context(prec=60, traps=[]), Decimal(1)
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
        (c, {tuple(sorted(x + y, key=lambda node: node.index)): d for y, d in b.items()})
        for x, c in a.items()
    )


def _less(a: Polynomial, b: Polynomial) -> Polynomial:
    return weighted_sum([(1, a), (-1, b)])


def substituted(polynomial: Polynomial, shifted: Node, origin: float) -> Polynomial:
    """Return the polynomial in terms of ``shifted``, which is its column less an ``origin``."""
    column = {(shifted,): _ONE} | _constant(origin)
    addends = []
    for monomial, coefficient in polynomial.items():
        product = _constant(1)
        for node in monomial:
            product = _product(product, column if node.op == "input" else {(node,): _ONE})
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
        if node not in self._found:
            own = self._simplified(node)
            if own is None or len(own) > _MAX_MONOMIALS or any(len(x) > _MAX_DEGREE for x in own):
                own = {(node,): _ONE}
            self._found[node] = own
        return self._found[node]

    def _simplified(self, node: Node) -> Polynomial | None:
        if node.op not in ("sum", "product", "test", "abs", "min", "max"):
            leaves: dict[str, Polynomial] = {"input": {(self._column,): _ONE}, "missing": {}}
            return _constant(node.value) if node.op == "number" else leaves.get(node.op)
        args = [self.polynomial(arg) for arg in node.args]
        if node.op == "sum":
            return weighted_sum(zip(node.value, [*args, _constant(1)], strict=True))
        if node.op == "product":
            return _product(*args)
        if node.op == "test":
            sign, threshold = node.value
            holds = self._is_positive(_less(args[0], _constant(threshold)), sign in (">=", "<"))
            return None if holds is None else _constant(int(holds == sign.startswith(">")))
        a, b = args if node.op != "abs" else (args[0], _less({}, args[0]))
        is_greater = self._is_positive(_less(a, b), None)
        return None if is_greater is None else a if is_greater == (node.op != "min") else b

    def _is_positive(self, polynomial: Polynomial, at_zero: bool | None) -> bool | None:
        """Return whether a polynomial is above zero; None if that cannot be solved.

        Zero itself counts as ``at_zero``. None says that it may count as either.
        """
        rest = [x for x in polynomial if x]
        constant = polynomial.get((), Decimal(0))
        if not rest:
            return constant > 0 if constant else bool(at_zero)
        if len(rest) > 1 or len(rest[0]) > 1:
            return None
        slope = polynomial[rest[0]]
        root = float(_DECIMALS.divide(-constant, slope))
        root = root if abs(slope) == 1 else significant(root, 14)
        at_root = None if at_zero is None else at_zero == (slope > 0)
        exceeds = self._exceeds(rest[0][0], root + 0.0, at_root)
        return None if exceeds is None else exceeds == (slope > 0)

    def _exceeds(self, node: Node, bound: float, at_bound: bool | None) -> bool | None:
        """Return `_is_positive` of a factor of a polynomial, less a bound."""
        if math.isinf(bound):
            return bound < 0
        if node.op == "input":
            low, high = self._span
            if Edge(bound, at_bound is False) <= low:
                return True
            if (edge := Edge(bound, not at_bound)) >= high or (
                at_bound is None and bound == high.value
            ):
                return False
            raise _EdgeWithin(edge)
        if node.op in ("log", "sqrt", "exp"):
            if math.isinf(bound := inverse(node.op, bound)):
                return bound < 0
            return self._is_positive(
                _less(self._unguarded(node.args[0]), _constant(bound)), at_bound
            )
        if node.op == "ratio":
            above = self.polynomial(node.args[0])
            below = self._unguarded(node.args[1])
            if (is_positive := self._is_positive(below, None)) is not None:
                sign = 1 if is_positive else -1
                difference = weighted_sum([(sign, above), (-sign * bound, below)])
                return self._is_positive(difference, at_bound)
        return None

    def _unguarded(self, node: Node) -> Polynomial:
        """Return the polynomial of a divisor or of a function's argument, which may be guarded."""
        if node.op == "nonzero":
            inner = self.polynomial(node.args[0])
            sides = (weighted_sum([(s, inner)]) for s in (1, -1))
            if None not in (is_beyond := [self._is_positive(side, False) for side in sides]):
                return inner if any(is_beyond) else _constant(1)
        return self.polynomial(node)


def joined(pieces: Sequence[tuple[Span, T]]) -> list[tuple[Span, T]]:
    """Return consecutive ranges with their contents, with equal neighbours made one."""
    runs = [[*run] for _, run in groupby(pieces, key=lambda piece: piece[1])]
    return [(Span(run[0][0].low, run[-1][0].high), run[0][1]) for run in runs]


def pieces(node: Node, column: Node) -> list[Piece]:
    """Return the pieces of a formula of the ``input`` node ``column``, on cells that are present.

    They apply to the column as it is clipped, so the first and the last have no end.
    """
    found = list[Piece]()
    f = column.value
    waiting = [Span(Edge(f.low, is_closed=False), Edge(f.high))]
    while waiting and is_short(node) and len(found) + len(waiting) <= _MAX_PIECES:
        low, high = span = waiting.pop()
        try:
            polynomial = _Restriction(span, column).polynomial(node)
        except _EdgeWithin as within:
            waiting += Span(within.edge, high), Span(low, within.edge)
        else:
            found.append((Span(low if found else FIRST, high if waiting else LAST), polynomial))
    return [(Span(FIRST, LAST), {(node,): _ONE})] if waiting else joined(found)
