"""Reading stored data with checks on its types and ranges."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

_LARGEST = sys.float_info.max
# The largest count that may be stored. It leaves room to add to it in 64 bits.
MAX_COUNT = 2**62


@dataclass(frozen=True)
class StoredValue:
    """A piece of stored data and its path. Each accessor raises unless it has the stated type."""

    content: Any
    path: str

    @property
    def is_null(self) -> bool:
        return self.content is None

    def require(self, condition: object, what: str) -> None:
        """Raise unless the condition holds. ``what`` completes the sentence "It must ..."."""
        if not condition:
            raise ValueError(f"Not a valid skdssgp model: {self.path} must {what}.")

    def require_ascending(self, items: Sequence[Any]) -> None:
        """Raise unless the items that were read from this value strictly ascend."""
        self.require(all(a < b for a, b in pairwise(items)), "be in strictly ascending order")

    def __getitem__(self, key: str) -> "StoredValue":
        self.require(type(self.content) is dict and key in self.content, f"have a field {key!r}")
        return StoredValue(self.content[key], f"{self.path}.{key}")

    def with_fields(self, **fields: Any) -> dict[str, Any]:
        """Return the content, with these fields added or replaced."""
        self.require(type(self.content) is dict, "have fields")
        return self.content | fields

    def items(self, least: int = 0, most: int = 2**31) -> list["StoredValue"]:
        fits = type(self.content) is list and least <= len(self.content) <= most
        self.require(fits, f"be a list of {least} to {most} items")
        return [StoredValue(item, f"{self.path}[{i}]") for i, item in enumerate(self.content)]

    def exactly(self, count: int) -> list["StoredValue"]:
        """Return the items of a list that has this many."""
        return self.items(count, count)

    def rows(self, width: int, most: int = 2**31) -> list[list["StoredValue"]]:
        """Return the items of a list of lists, each of which has ``width`` items."""
        return [row.exactly(width) for row in self.items(most=most)]

    def index(self, length: int) -> int:
        """Return an index into a sequence of this length."""
        return self.integer(0, length - 1)

    def integer(self, low: int = 0, high: int = MAX_COUNT) -> int:
        fits = type(self.content) is int and low <= self.content <= high
        self.require(fits, f"be an integer from {low} to {high}")
        return self.content

    def number(self, bound: float = _LARGEST) -> float:
        fits = isinstance(self.content, int | float) and abs(self.content) <= bound
        self.require(fits and type(self.content) is not bool, f"be a number within ±{bound:g}")
        return float(self.content)

    def numbers(self, count: int, bound: float = _LARGEST) -> tuple[float, ...]:
        return tuple(item.number(bound) for item in self.exactly(count))

    def number_or(self, default: Any, bound: float = _LARGEST) -> Any:
        """Return a number, or the default in place of null."""
        return default if self.is_null else self.number(bound)

    def text(self, options: Collection[str] | None = None) -> str:
        self.require(type(self.content) is str, "be text")
        if options is not None:
            self.require(self.content in options, f"be one of {', '.join(options)}")
        return self.content

    def flag(self) -> bool:
        self.require(type(self.content) is bool, "be true or false")
        return self.content
