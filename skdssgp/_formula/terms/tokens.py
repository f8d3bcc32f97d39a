"""Splitting a term's text into numbers, names, quoted texts and signs."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_ESCAPE = (
    r"""\\(?:[\\'"nrt]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})"""
)
_TOKEN = re.compile(
    rf"""\s*+(?:
      (?P<number>(?:[0-9]++[.]?+[0-9]*+|[.][0-9]++)(?:[eE][-+]?[0-9]++)?+)
    | (?P<name>[A-Za-z_\x80-\U0010ffff](?:(?!\s)[\w\x80-\U0010ffff])*+)
    | (?P<column>`(?:[^`\\]|``|{_ESCAPE})*+`)
    | (?P<text>'(?:[^'\\]|{_ESCAPE})*+'|"(?:[^"\\]|{_ESCAPE})*+")
    | (?P<sign>[*][*]|[<>=!]=|[-+*/<>(){{}}\[\],:.])
    | (?P<end>\Z)
    | (?P<other>.)
    )""",
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    """A token's ``kind``, which is a group of the pattern, its value, and its place in the text."""

    kind: str
    value: Any
    at: int


def _unescaped(text: str) -> str:
    return text.encode("latin-1", "backslashreplace").decode("unicode_escape")


def tokens(text: str, start: int = 0) -> Iterator[Token]:
    """Yield the tokens. The last is of kind "end", and what fits no pattern of kind "other"."""
    for match in _TOKEN.finditer(text, start):
        kind = str(match.lastgroup)
        value: Any = match[kind]
        if kind == "text":
            value = _unescaped(value[1:-1])
        elif kind == "column":
            value = _unescaped(value[1:-1].replace("``", "`"))
        yield Token(kind, value, match.start(kind))
