"""Terms as the search knows them: sorted factors, each an integer as in `_kernels.factors`.

A term is the bytes of its row of factors. Python can then hash and compare terms, and turn a list
of them into an array for the kernels, without a loop over their factors.
"""

import struct
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels.factors import GATE_OVER, KIND_SHIFT, LINEAR, MAX_LENGTH, NO_FACTOR, VARIABLE_SHIFT
from .._utils.typing import Indices

Term = bytes

_ROW = struct.Struct(f"{MAX_LENGTH}i")


def term_of(*factors: int) -> Term:
    """Return the product of some factors."""
    return _ROW.pack(*sorted(factors), *[NO_FACTOR] * (MAX_LENGTH - len(factors)))


CONSTANT = term_of()


def factors_of(term: Term) -> list[int]:
    return [factor for factor in _ROW.unpack(term) if factor != NO_FACTOR]


def as_array(terms: Iterable[Term]) -> NDArray[np.int32]:
    """Return the factors of some terms, a row for each."""
    return np.frombuffer(bytearray().join(terms), np.int32).reshape(-1, MAX_LENGTH)


def from_array(factors: NDArray[np.int32]) -> list[Term]:
    """Return the terms whose factors are the rows of an array."""
    return factors.view(f"V{_ROW.size}").ravel().tolist()


def variables_read(terms: Iterable[Term]) -> Indices:
    """Return the places of the variables that some terms read, in order."""
    factors = as_array(terms)
    return np.bincount(factors[factors != NO_FACTOR] >> VARIABLE_SHIFT).nonzero()[0]


def kind_of_factor(factor: Any) -> Any:
    """Return whether a factor, or each in an array, is `GATE_OVER`, `LINEAR` and so on."""
    return factor >> KIND_SHIFT & 7


def line(variable: int) -> Term:
    """Return the term that is a variable's own value."""
    return term_of(variable << VARIABLE_SHIFT | LINEAR << KIND_SHIFT)


def first_gate(variable: int) -> Term:
    """Return the term that is 1 over a variable's first threshold."""
    return term_of(variable << VARIABLE_SHIFT | GATE_OVER << KIND_SHIFT)
