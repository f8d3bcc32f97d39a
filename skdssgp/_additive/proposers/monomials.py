"""Monomials: products of columns and their reciprocals."""

from collections.abc import Collection, Sequence

import numpy as np

from ..._model.arithmetic import ArrayArithmetic
from ..._model.operators import N_REGISTERS, Instruction, Op
from ..._model.program import Program
from ..._utils.typing import Floats
from .score_tests import GradientSample

# The monomials of each degree that are extended by another factor.
_BEAM_WIDTH = 6
_MAX_DEGREE = 5

# Pairs of an input and its power, which is 1 or -1, in order.
Monomial = tuple[tuple[int, int], ...]


def monomial_program(monomial: Monomial, ops: Collection[Op]) -> Program:
    """Return a monomial as a program, with its divisors last."""
    factors = sorted(monomial, key=lambda factor: factor[1] < 0)
    code = [
        Instruction(Op.MUL if power > 0 else Op.DIV, 0, N_REGISTERS + k) for k, power in factors
    ]
    if code[0].op is Op.MUL and Op.ADD in ops:
        code[0] = code[0]._replace(op=Op.ADD)
    else:
        code.insert(0, Instruction(Op.LOAD, 0, 0, 1.0))
    return Program.of(code)


def search_monomials(half: GradientSample, factors: Sequence[tuple[int, int]]) -> list[Monomial]:
    """Return the monomials of a beam search that starts from every pair of factors."""
    right = np.array([half.inputs[k] for k, _ in factors], float)
    divisors = [power < 0 for _, power in factors]
    right[divisors] = 1 / ArrayArithmetic.nonzero(right[divisors])
    parents: list[Monomial] = [(factor,) for factor in factors]
    found = list[Monomial]()
    left = right
    best = 0.0
    for _ in range(_MAX_DEGREE - 1):
        gains = half.linear_gains(left, right)
        children = dict[Monomial, Floats]()
        if gains.max() <= 1.001 * best:
            break
        best = gains.max()
        for place in np.argsort(-gains, axis=None)[: _BEAM_WIDTH**2].tolist():
            p, f = divmod(place, len(factors))
            if (factors[f][0], -factors[f][1]) not in parents[p] and len(children) < _BEAM_WIDTH:
                children[tuple(sorted([*parents[p], factors[f]]))] = left[p] * right[f]
        if not children:
            break
        parents = list(children)
        left = np.array(list(children.values()))
        found += parents
    return found
