"""Derived variables: the ratios, products and functions of columns that are worth searching on.

A candidate is a monomial such as ``a * b / c``, or a function of one column. It is kept if it says
more about the baseline's gradient than any of its columns, on each of two halves of a sample.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import combinations

import numpy as np

from ..._model.operators import ELEMENTARY_OPS, N_REGISTERS, Instruction, Op
from ..._model.program import Program
from ..._utils.floats import TINY
from ..._utils.statistics import chance_gain
from ..._utils.typing import Floats, Floats32
from .monomials import Monomial, monomial_program, search_monomials
from .score_tests import GradientSample

# The strongest columns, which monomials are made of. The search starts from every pair of them.
_MAX_COLUMNS = 128
# The best of those, whose functions and ratios are all tried.
_N_BEST = 6
# The search for monomials ends once it has found this many.
_MAX_MONOMIALS = 4
# It also ends if the best one explains less than this share of the gradient's variance.
_MIN_EXPLAINED = 0.2
# Each instruction of a candidate must raise its score statistic by this share.
_COST = 0.03
# Two columns are contrasted if that leaves less than this share of their logarithms' variance.
_MAX_CONTRAST = 0.3


class DerivedSearch:
    """Finds programs on some ``inputs``."""

    def __init__(
        self,
        halves: Sequence[GradientSample],
        inputs: Iterable[int],
        ops: Collection[Op],
    ) -> None:
        self.halves = list(halves)
        self.ops = ops
        self.inputs = list(inputs)
        self._measure()
        self.inputs = self.inputs[:_MAX_COLUMNS]

    def _measure(self) -> None:
        """Measure the columns on their own, and put the best first."""
        gains = np.array([h.gains([h.inputs[k] for k in self.inputs]) for h in self.halves])
        self.gains = dict(zip(self.inputs, gains.transpose(2, 0, 1), strict=True))
        self.inputs.sort(key=lambda k: -self.gains[k].max(axis=1).sum())

    def _better(self, programs: Sequence[Program]) -> dict[Program, Floats]:
        """Return the programs that beat their columns on both halves, with their statistics."""
        gains = np.array([half.gains(half.outputs(programs)) for half in self.halves])
        # Luck must strike on both halves, so half of it is asked of each.
        better = {}
        luck = chance_gain(len(programs)) / 2
        for program, statistics in zip(programs, gains.transpose(2, 0, 1), strict=True):
            statistics = statistics / (1 + _COST * len(program))
            of_columns = np.max([self.gains[k] for k in program.inputs], axis=(0, 2))
            if (statistics.max(axis=1) > of_columns + luck).all():
                better[program] = statistics
        return better

    def _values(self, k: int) -> Floats32:
        return np.concatenate([half.inputs[k] for half in self.halves])

    def functions(self) -> list[Program]:
        """Return functions of one column: those that fit better, and those that undo a skew."""
        ops = [op for op in ELEMENTARY_OPS if op in self.ops]
        programs = [
            _function_of(op, k)
            for k in self.inputs[:_N_BEST]
            for op in _defined_on(self._values(k), ops)
        ]
        better = self._better(programs)
        chosen = {}
        for program in sorted(better, key=lambda program: better[program][:, 1].sum()):
            chosen[min(program.inputs)] = program
        # A score test at the constant model often misses a logarithm, as of an amount of money.
        for k in self.inputs:
            values = self._values(k)
            concave = [op for op in _defined_on(values, ops) if op in (Op.LOG, Op.SQRT)]
            if concave and k not in chosen and _is_skewed(values):
                chosen[k] = _function_of(concave[0], k)
        return list(chosen.values())

    def contrasts(self) -> list[Program]:
        """Return the ratio of each column to the one that it most closely grows with.

        A threshold on either of two such columns mostly sees what they have in common.
        """
        if len(positive := [k for k in self.inputs if self._values(k).min() > 0]) < 2:
            return []
        covariances = np.cov(np.log([self._values(k) for k in positive]))
        sums = covariances.diagonal() + covariances.diagonal()[:, None]
        left = 1 - 2 * covariances / (sums + TINY) + np.eye(len(positive))
        pairs = sorted({(left[a, b], *sorted((a, b))) for a, b in enumerate(left.argmin(axis=1))})
        ratios = [((positive[a], 1), (positive[b], -1)) for s, a, b in pairs if s < _MAX_CONTRAST]
        return [monomial_program(ratio, self.ops) for ratio in ratios[:_N_BEST]]

    def _ratios(self, divisors: Collection[int]) -> list[Monomial]:
        """Return the best columns' ratios. A threshold on one need not show in a straight line."""
        return [
            ((a, 1), (b, -1)) if b in divisors else ((b, 1), (a, -1))
            for a, b in combinations(self.inputs[:_N_BEST], 2)
            if a in divisors or b in divisors
        ]

    def monomials(self) -> list[Program]:
        """Return the best products and ratios. Each strong one is subtracted to look for more."""
        divisors = [k for k in self.inputs if Op.DIV in self.ops and _is_divisor(self._values(k))]
        factors = [(k, 1) for k in self.inputs] + [(k, -1) for k in divisors]
        chosen: list[Program] = []
        while factors and len(chosen) < _MAX_MONOMIALS:
            found = [*self._ratios(divisors), *search_monomials(self.halves[0], factors)]
            programs = (monomial_program(monomial, self.ops) for monomial in found)
            new = [p for p in dict.fromkeys(programs) if p.uses_only(self.ops) and p not in chosen]
            if not (better := self._better(new)):
                break
            ranked = sorted(better, key=lambda p: -better[p].max(axis=1).sum())
            chosen += ranked[:2]
            # The statistic of a straight line is the number of rows times its R squared.
            if better[ranked[0]][0, 1] < _MIN_EXPLAINED * len(self.halves[0].weights):
                break
            self.halves = [half.residual(ranked[0]) for half in self.halves]
            self._measure()
        return chosen


def _function_of(op: Op, k: int) -> Program:
    return Program.of([Instruction(op, 0, N_REGISTERS + k)])


def _defined_on(values: Floats32, ops: Sequence[Op]) -> list[Op]:
    """Return those functions that need no guard on a column's values."""
    low = values.min()
    is_defined = {Op.LOG: low > 0, Op.SQRT: low >= 0}
    return [op for op in ops if is_defined.get(op, True)]


def _is_divisor(values: Floats32) -> bool:
    """Return whether a column keeps one sign, and is seldom zero."""
    return bool(values.min() * values.max() >= 0 and np.mean(values == 0) < 0.05)


def _is_skewed(values: Floats32) -> bool:
    """Return whether a column's distinct values reach far further above their median than below."""
    low, middle, high = np.quantile(np.unique(values), [0, 0.5, 0.99], method="lower")
    return bool(high - middle > 5 * (middle - low) > 0)
