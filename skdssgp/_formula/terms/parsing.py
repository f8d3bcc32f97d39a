"""Parsing a term by recursive descent. From the loosest binding down, the grammar is:

either      both ("or" both)*
both        negation ("and" negation)*
negation    "not" negation | comparison
comparison  sum (SIGN sum)* | sum ["not"] "in" labels
sum         product (("+" | "-") product)*
product     signed (("*" | "/") signed)*
signed      ("-" | "+") signed | atom ["**" exponent]
exponent    NUMBER | "(" NUMBER ["/" NUMBER] ")"
atom        NUMBER | TEXT | column | NAME "(" arguments ")" | "(" either ")" | table
table       "{" (label | labels) ":" NUMBER, ... "}" ".get(" column "," NUMBER ")"
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ..._data.temporal import parse_time, seconds_of, temporal_kind
from ..._model.features import Kind
from ..._model.operators import ELEMENTARY, MAX_EXPONENT
from .templates import UserOperator
from .tokens import Token, tokens

# The limits on a term's text.
MAX_CHARACTERS = 500_000
MAX_NESTING = 20
MAX_OPERATIONS = 100
MAX_NUMBER = 1e30
# The number of arguments of each function.
FUNCTIONS = {
    **dict.fromkeys(("abs", *ELEMENTARY, "missing", "date", "duration"), 1),
    **dict.fromkeys(("min", "max"), 2),
}
_COMPARISONS = ">", ">=", "<", "<=", "==", "!="
_WORDS = {"True": True, "False": False, "missing": None}
_BRACKETS = {"{": "}", "[": "]", "(": ")"}
_ARITIES = "one argument", "two arguments", "three arguments", "four arguments"
# An error shows this many characters on either side of its place.
_EXCERPT = 60


class Expression(NamedTuple):
    """A sign or function with its arguments, and the place in the text where it stands.

    The leaves are "number", "text" and "column". The ``value`` of "in" is its labels, and that of
    "table" is pairs of a label and a number, then the default. None is the label of missing cells.
    The ``value`` of "**" is its exponent, and that of "call" is a `UserOperator`.
    """

    op: str
    at: int
    args: tuple["Expression", ...] = ()
    value: Any = None


class ParsedTerm:
    """A formula and its ``root`` expression. Errors name its ``origin``, such as "terms[2]".

    The formula begins at ``start`` in the text, and may call the user's ``operators``.
    """

    def __init__(
        self, text: str, origin: str, operators: Iterable[UserOperator] = (), start: int = 0
    ) -> None:
        self.text = text
        self.origin = origin
        if len(text) > MAX_CHARACTERS:
            raise self.error(f"A term has at most {MAX_CHARACTERS:,} characters", MAX_CHARACTERS)
        self.root = _Parser(self, operators, start).whole()

    def error(self, message: str, at: int | None = None) -> ValueError:
        """Return an error that shows the text, and points at a place in it."""
        first = max((at or 0) - _EXCERPT, 0)
        shown = "".join(c if c.isprintable() else " " for c in self.text[first:][: 2 * _EXCERPT])
        if at is None:
            return ValueError(f"{self.origin}: {message}.\n    {shown}")
        pointer = " " * (at - first) + "^"
        return ValueError(
            f"{self.origin}, at character {at + 1}: {message}.\n    {shown}\n    {pointer}"
        )


class _Parser:
    def __init__(self, term: ParsedTerm, operators: Iterable[UserOperator], start: int) -> None:
        self._error = term.error
        self._tokens = tokens(term.text, start)
        self._operators = {operator.name: operator for operator in operators}
        self._next = next(self._tokens)
        self._depth = 0
        self._n_operations = 0

    def _advance(self) -> Token:
        token = self._next
        self._next = next(self._tokens, self._next)
        return token

    def _take(self, *signs: str) -> Token | None:
        """Return the next token and move past it, if it is one of these signs or words."""
        is_one = self._next.kind in ("sign", "name") and self._next.value in signs
        return self._advance() if is_one else None

    def _unexpected(self, expected: str) -> ValueError:
        kind, value, at = self._next
        found = "the end" if kind == "end" else f"{value!r:.40}"
        if kind == "other" and value in "'\"`":
            found = "a quote that is not closed, or has a lone backslash in it"
        return self._error(f"Expected {expected}, but found {found}", at)

    def _expect(self, sign: str) -> None:
        if not self._take(sign):
            raise self._unexpected(repr(sign))

    def _node(self, op: str, at: int, *args: Expression, value: Any = None) -> Expression:
        self._n_operations += 1
        if self._n_operations > MAX_OPERATIONS:
            raise self._error(f"A term has at most {MAX_OPERATIONS} operations", at)
        return Expression(op, at, args, value)

    @contextmanager
    def _nested(self, at: int) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self._error(f"A term is nested at most {MAX_NESTING} deep", at)
        yield
        self._depth -= 1

    def _chain(self, operand: Callable[[], Expression], *signs: str) -> Expression:
        """Parse operands that are joined by these signs, and group them from the left."""
        left = operand()
        while token := self._take(*signs):
            left = self._node(token.value, token.at, left, operand())
        return left

    def _listed(self, item: Callable[[], Any], closing: str) -> list[Any]:
        """Parse items that are separated by commas, and the closing bracket."""
        items = []
        while not self._take(closing):
            items.append(item())
            if not self._take(","):
                self._expect(closing)
                break
        return items

    def whole(self) -> Expression:
        root = self._either()
        if self._next.kind != "end":
            raise self._unexpected("an operator or the end")
        return root

    def _either(self) -> Expression:
        return self._chain(lambda: self._chain(self._negation, "and"), "or")

    def _negation(self) -> Expression:
        if token := self._take("not"):
            with self._nested(token.at):
                return self._node("not", token.at, self._negation())
        return self._comparison()

    def _comparison(self) -> Expression:
        left = self._sum()
        if token := self._take("in"):
            return self._node("in", token.at, left, value=self._labels())
        if token := self._take("not"):
            self._expect("in")
            return self._node("not in", token.at, left, value=self._labels())
        # As in Python, `a < b < c` means `a < b and b < c`.
        result = None
        while token := self._take(*_COMPARISONS):
            right = self._sum()
            test = self._node(token.value, token.at, left, right)
            result = self._node("and", token.at, result, test) if result else test
            left = right
        return result or left

    def _sum(self) -> Expression:
        return self._chain(lambda: self._chain(self._signed, "*", "/"), "+", "-")

    def _signed(self) -> Expression:
        if token := self._take("-", "+"):
            with self._nested(token.at):
                operand = self._signed()
            if token.value == "+":
                return operand
            if operand.op == "number":
                return Expression("number", token.at, value=-operand.value)
            return self._node("negative", token.at, operand)
        base = self._atom()
        token = self._take("**")
        return self._node("**", token.at, base, value=self._exponent()) if token else base

    def _exponent(self) -> float:
        at = self._next.at
        is_bracketed = self._take("(")
        if self._next.kind in ("name", "column"):
            raise self._error("An exponent is a number. Write exp(b * log(a)) for a**b", at)
        numerator = self._number()
        denominator = self._number() if is_bracketed and self._take("/") else 1.0
        if is_bracketed:
            self._expect(")")
        if not denominator or abs(numerator / denominator) > MAX_EXPONENT:
            raise self._error(f"An exponent is at most {MAX_EXPONENT:g} in size", at)
        return numerator / denominator

    def _number(self) -> float:
        sign = -1 if self._take("-") else 1
        if self._next.kind != "number":
            raise self._unexpected("a number")
        _, digits, at = self._advance()
        if float(digits) > MAX_NUMBER:
            raise self._error(f"A number is at most {MAX_NUMBER:g}", at)
        return sign * float(digits)

    def _label(self) -> Any:
        if word := self._take(*_WORDS):
            return _WORDS[word.value]
        if self._next.kind == "text":
            return self._advance().value
        if self._next.kind != "number" and self._next[:2] != ("sign", "-"):
            raise self._unexpected("a category in quotes, a number or missing")
        return self._number()

    def _labels(self) -> list[Any]:
        opening = self._take(*_BRACKETS)
        if not opening:
            raise self._unexpected("categories, such as {'a', 'b'}")
        return self._listed(self._label, _BRACKETS[opening.value])

    def _entry(self) -> list[tuple[Any, float]]:
        labels = self._labels() if self._next[:2] == ("sign", "(") else [self._label()]
        self._expect(":")
        value = self._number()
        return [(label, value) for label in labels]

    def _table(self, at: int) -> Expression:
        pairs = [pair for entry in self._listed(self._entry, "}") for pair in entry]
        for sign in ".", "get", "(":
            self._expect(sign)
        column = self._atom()
        default = self._number() if self._take(",") else 0.0
        self._expect(")")
        return self._node("table", at, column, value=(pairs, default))

    def _call(self, name: str, at: int) -> Expression:
        arities = FUNCTIONS | {key: operator.arity for key, operator in self._operators.items()}
        if name not in arities:
            raise self._error(f"The functions are {', '.join(arities)}; not {name!r:.40}", at)
        args = self._listed(self._either, ")")
        if len(args) != arities[name]:
            raise self._error(f"{name} takes {_ARITIES[arities[name] - 1]}", at)
        if name in self._operators:
            return self._node("call", at, *args, value=self._operators[name])
        if name not in ("date", "duration"):
            return self._node(name, at, *args)
        time = parse_time(args[0].value) if args[0].op == "text" else None
        if time is None or (temporal_kind(name, time) is Kind.DURATION) != (name == "duration"):
            example = "2024-12-31" if name == "date" else "3 days 12:00:00"
            raise self._error(f"Expected a {name} such as {example!r}", args[0].at)
        return Expression("number", at, value=seconds_of(time))

    def _atom(self) -> Expression:
        kind, value, at = self._next
        if kind == "number":
            return Expression(kind, at, value=self._number())
        if self._take("True", "False"):
            return Expression("number", at, value=float(value == "True"))
        if kind not in ("name", "column", "text") and value not in ("(", "{"):
            raise self._unexpected("a column, a number or '('")
        self._advance()
        if kind == "text":
            return Expression("text", at, value=value)
        if kind == "column" or (kind == "name" and not self._take("(")):
            return Expression("column", at, value=value)
        with self._nested(at):
            if kind == "name":
                return self._call(value, at)
            if value == "{":
                return self._table(at)
            inner = self._either()
            self._expect(")")
            return inner
