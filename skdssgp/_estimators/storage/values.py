"""Reading stored data with checks on its types and ranges."""

import sys
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

_LARGEST = sys.float_info.max


@dataclass(frozen=True)
class StoredValue:
    """A piece of stored data and its path. Each accessor raises unless it has the stated type."""

    content: Any
    path: str

    def require(self, condition: object, what: str) -> None:
        if not condition:
            raise ValueError(f"Not a valid skdssgp model: {self.path} must {what}.")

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

    def integer(self, low: int, high: int) -> int:
        fits = type(self.content) is int and low <= self.content <= high
        self.require(fits, f"be an integer from {low} to {high}")
        return self.content

    def number(self, bound: float = _LARGEST) -> float:
        fits = isinstance(self.content, int | float) and abs(self.content) <= bound
        self.require(fits and type(self.content) is not bool, f"be a number within ±{bound:g}")
        return float(self.content)

    def numbers(self, least: int, most: int, bound: float = _LARGEST) -> tuple[float, ...]:
        return tuple(item.number(bound) for item in self.items(least, most))

    def text(self, options: Collection[str] | None = None) -> str:
        self.require(type(self.content) is str, "be text")
        if options is not None:
            self.require(self.content in options, f"be one of {', '.join(options)}")
        return self.content

    def flag(self) -> bool:
        self.require(type(self.content) is bool, "be true or false")
        return self.content
