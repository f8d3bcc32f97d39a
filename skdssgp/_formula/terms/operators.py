"""Reading a ``function_set`` that may define operators, such as ``hill(x, k) = x / (x + k)``."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from ..._model.features import Column, Feature, NumericFeature
from ..._model.operators import FUNCTIONS as BUILT_IN
from ..._model.operators import N_REGISTERS, Op, function_names, is_definition, opcodes
from ..._model.program import Program
from .compiling import TermCompiler
from .features import TermFeatures
from .parsing import FUNCTIONS, Expression, ParsedTerm
from .templates import UserOperator
from .tokens import tokens

MAX_OPERATORS = 32
# The limits on each definition.
MAX_ARGUMENTS = 4
MAX_INSTRUCTIONS = 32
MAX_CHARACTERS = 1000
_RESERVED = {*BUILT_IN, *FUNCTIONS, "and", "or", "not", "in", "True", "False"}
_HEADER = re.compile(r"\s*+(\w++)\s*+\(([^()]*+)\)\s*+=(?!=)")


class FunctionSet(NamedTuple):
    """The built-in opcodes that a ``function_set`` names, and the operators that it defines."""

    ops: tuple[Op, ...]
    operators: tuple[UserOperator, ...]


class _Definition(NamedTuple):
    """The text of a definition, whose formula begins at ``start``."""

    text: str
    origin: str
    name: str
    arguments: list[str]
    start: int


class _TemplateCompiler(TermCompiler):
    """Compiles a formula whose columns are arguments, which no feature can shift or scale."""

    def _feature(self, expr: Expression) -> Feature | None:
        return super()._feature(expr) if expr.op == "column" else None

    def _preferred(self, free: list[int]) -> int:
        # Using few registers leaves the most to the caller.
        return free[0]


def _definition(text: str, origin: str) -> _Definition:
    """Return a definition, after checking what stands before its formula."""

    def error(message: str) -> ValueError:
        return ValueError(f"{origin}: {message}; got {text!r:.80}.")

    if len(text) > MAX_CHARACTERS:
        raise error(f"A definition has at most {MAX_CHARACTERS:,} characters")
    header = _HEADER.match(text)
    if not header:
        raise error("Expected a definition such as 'hill(x, k) = x / (x + k)'")
    name = header[1]
    arguments = [argument.strip() for argument in header[2].split(",")]
    if not all(word.isidentifier() for word in (name, *arguments)):
        raise error("An operator has a name and one or more arguments, each of one word")
    if name in _RESERVED:
        raise error(f"{name!r} is built in, so an operator needs another name")
    if len(arguments) > MAX_ARGUMENTS:
        raise error(f"An operator has at most {MAX_ARGUMENTS} arguments")
    if len(set(arguments)) < len(arguments):
        raise error("Two arguments have the same name")
    return _Definition(text, origin, name, arguments, start=header.end())


def _check_calls(definition: _Definition, later: Sequence[_Definition]) -> None:
    """Raise if a definition is repeated later, or calls itself or a later one."""
    text, origin, name, _, start = definition
    pairs = pairwise(tokens(text, start))
    called = {a.value for a, b in pairs if a.kind == "name" and b[:2] == ("sign", "(")}
    if name in called:
        raise ValueError(f"{origin}: {name} calls itself, and recursion is not supported.")
    for other in later:
        if other.name == name:
            raise ValueError(f"{other.origin}: {name} is already defined, in {origin}.")
        if other.name in called:
            raise ValueError(
                f"{origin}: {name} calls {other.name}, which must be defined before it. "
                "Recursion is not supported."
            )


def _parts(expr: Expression) -> Iterator[Expression]:
    """Yield an expression and all that it holds."""
    waiting = [expr]
    seen = set[int]()
    while waiting:
        part = waiting.pop()
        # A chain of comparisons shares its middle, which must not be visited twice.
        if id(part) not in seen:
            seen.add(id(part))
            waiting += reversed(part.args)
            yield part


def _template(term: ParsedTerm, arguments: Sequence[str]) -> Program:
    """Return the program of a formula, whose inputs are its arguments."""
    for expr in _parts(term.root):
        if expr.op in ("text", "missing", "table", "in", "not in"):
            raise term.error(
                "An operator sees only numbers, not categories or missing cells", expr.at
            )
        if expr.op == "column" and expr.value not in arguments:
            raise term.error(
                f"The arguments are {', '.join(arguments)}; not {expr.value!r:.40}", expr.at
            )
    columns = [Column(name) for name in arguments]
    reader = TermFeatures(columns, partial(NumericFeature.unscaled, fill=0.0))
    compiler = _TemplateCompiler(reader, first=0, ops=tuple(Op))
    program = compiler.compile(term)
    return program.renumbered(
        {place: feature.column for feature, place in compiler.features.items()}
    )


def _operator(definition: _Definition, earlier: Sequence[UserOperator]) -> UserOperator:
    text, origin, name, arguments, start = definition
    term = ParsedTerm(text, origin, earlier, start)
    operator = UserOperator(name, len(arguments), _template(term, arguments))
    for k, argument in enumerate(arguments):
        if k not in operator.template.inputs:
            raise term.error(f"The formula does not use the argument {argument}")
    length = len(operator.template)
    if length > MAX_INSTRUCTIONS:
        raise term.error(f"An operator has at most {MAX_INSTRUCTIONS} instructions, not {length}")
    if operator.arity + operator.n_registers > N_REGISTERS:
        raise term.error(
            f"An operator holds at most {N_REGISTERS} arguments and unfinished parts at once"
        )
    return operator


def parse_function_set(function_set: Iterable[str]) -> FunctionSet:
    """Return what a ``function_set`` holds. A definition may call those before it."""
    items = function_names(function_set)
    texts = {f"function_set[{k}]": item for k, item in enumerate(items) if is_definition(item)}
    if len(texts) > MAX_OPERATORS:
        raise ValueError(f"function_set may define at most {MAX_OPERATORS} operators.")
    names = [item for item in items if not is_definition(item)]
    ops = opcodes(names) if names or not texts else ()
    definitions = [_definition(text, origin) for origin, text in texts.items()]
    operators: list[UserOperator] = []
    for place, definition in enumerate(definitions, start=1):
        _check_calls(definition, definitions[place:])
        operators.append(_operator(definition, operators))
    return FunctionSet(ops, tuple(operators))
