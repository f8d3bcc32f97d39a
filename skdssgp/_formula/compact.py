"""Writing products as a scientist does: ``a**3 * b / c / 2``, not ``0.5 * a * a / c * b * a``."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

from .._model.features import Column
from .._model.operators import MAX_EXPONENT
from .._utils.decimals import significant, simple_fraction
from .graph import Node
from .notation import ATOM, POWER, PRODUCT, Notation, Written

# A node and its exponent, which is negative in a divisor.
Factor = tuple[Node, float]
_ROUGH = {"test", "member", "missing", "lookup", "min", "max"}


def is_smooth(nodes: Iterable[Node]) -> bool:
    """Return whether folded nodes have no condition, hinge or table."""
    return _ROUGH.isdisjoint(node.op for node in nodes)


def _is_recurring(fraction: Fraction) -> bool:
    """Return whether a simple fraction has no end as a decimal."""
    return 10**6 % fraction.denominator != 0


class CompactNotation(Notation):
    """Writes repeated factors as powers, divisors last, and coefficients such as ``x / 2``.

    Divisors are not merged, since each division has its own guard.
    """

    def __init__(
        self, columns: Sequence[Column], nodes: Sequence[Node], names: Mapping[Node, str]
    ) -> None:
        self._products: dict[Node, list[Factor]] = {}
        super().__init__(columns, nodes, names)

    def _factors(self, node: Node) -> list[Factor]:
        """Return the factors of a node that has been written. One with a name stays whole."""
        if node.equals(1):
            return []
        return self._products.get(node, [(node, 1)])

    def _expanded(self, node: Node) -> list[Factor] | None:
        """Return the factors of a product or a ratio; None for another node."""
        match node.op, node.args:
            case "product", (a, b) if a is b:
                (base, exponent), *others = self._factors(a) or [(a, 1)]
                is_power = not others and 0 < 2 * exponent <= MAX_EXPONENT
                return [(base, 2 * exponent) if is_power else (a, 2)]
            case "product", (a, b):
                return self._factors(a) + self._factors(b)
            case "ratio", (a, b):
                return [*self._factors(a), (b, -1)]
        return None

    def _merged(self, factors: Iterable[Factor]) -> list[Factor]:
        """Return the factors with equal ones as a power."""
        exponents = dict[Node, float]()
        divisors = []
        for node, exponent in factors:
            if exponent > 0:
                exponents[node] = exponents.get(node, 0) + exponent
            else:
                divisors.append((node, exponent))
        return [*exponents.items(), *divisors]

    def _write(self, node: Node) -> Written:
        factors = self._expanded(node)
        if factors is None:
            return super()._write(node)
        factors = self._merged(factors)
        if node not in self.names:
            self._products[node] = factors
        is_power = len(factors) == 1 and factors[0][1] > 0 and factors[0][1] != 1
        return self._monomial(1, factors), POWER if is_power else PRODUCT

    def scaled(self, coefficient: float, node: Node) -> str:
        return self._monomial(abs(coefficient), self._factors(node))

    def _raised(self, node: Node, exponent: float) -> Written:
        if exponent == 1:
            return self._reference(node)
        return self.power(self.use(node, ATOM), exponent), POWER

    def _monomial(self, size: float, factors: Sequence[Factor]) -> str:
        """Return a positive coefficient times some factors."""
        above = [self._raised(node, exponent) for node, exponent in factors if exponent > 0]
        below = [self._raised(node, -exponent) for node, exponent in factors if exponent < 0]
        numerator = self.coefficient(size)
        fraction = simple_fraction(size)
        if fraction and self.is_split(fraction):
            numerator = str(fraction.numerator)
            if fraction.denominator != 1:
                below.insert(0, (str(fraction.denominator), ATOM))
        if numerator != "1" or not above:
            above.insert(0, (numerator, ATOM))
        return self.quotient(above, below) if below else self.joined(above)

    def is_split(self, coefficient: Fraction) -> bool:
        """Return whether a coefficient reads better as a factor and a divisor than as a decimal."""
        return _is_recurring(coefficient) or (coefficient.numerator == 1 and coefficient > 0.1)

    def joined(self, factors: Sequence[Written], context: int = PRODUCT) -> str:
        """Return a product, whose factors are bracketed if they bind less than ``context``."""
        return self.times.join(self._in_context(factor, context) for factor in factors)

    def quotient(self, above: Sequence[Written], below: Sequence[Written]) -> str:
        divisors = [self._in_context(divisor, POWER) for divisor in below]
        return " / ".join([self.joined(above), *divisors])

    def fraction(self, value: float) -> str | None:
        """Return a number as a fraction, if it is not to be written as a decimal."""
        fraction = simple_fraction(value)
        return str(fraction) if fraction and _is_recurring(fraction) else None

    def number(self, value: float) -> str:
        return self.fraction(value) or super().number(value)

    def coefficient(self, value: float) -> str:
        return self.fraction(value) or super().coefficient(value)

    def power(self, base: str, exponent: float) -> str:
        fraction = self.fraction(exponent)
        return f"{base}**({fraction})" if fraction else super().power(base, exponent)


class PlainNotation(CompactNotation):
    """Writes a `PlainFormula`. With no guards to keep, a product has one divisor."""

    def _expanded(self, node: Node) -> list[Factor] | None:
        match node.op, node.args:
            case "ratio", (a, b):
                return self._factors(a) + [(base, -power) for base, power in self._factors(b)]
            case "pow", (a, exponent):
                return [(a, exponent.value)]
        return super()._expanded(node)

    def _merged(self, factors: Iterable[Factor]) -> list[Factor]:
        exponents = dict[Node, float]()
        for node, exponent in factors:
            exponents[node] = significant(exponents.get(node, 0) + exponent, 14)
        return [(node, exponent) for node, exponent in exponents.items() if exponent]

    def quotient(self, above: Sequence[Written], below: Sequence[Written]) -> str:
        if len(below) > 1:
            below = [(self.joined(below), PRODUCT)]
        return super().quotient(above, below)
