"""Some rows in memory, and least-squares fits of formulas to them."""

import math
from collections.abc import Collection
from functools import cached_property

import numpy as np

from .._kernels.derivatives import ROOT_WEIGHTS, TAPE_STRIDE, Code, Tape
from .._kernels.lanes import NARROW
from .._kernels.least_squares import Solver, fit_constants
from .._model.operators import N_REGISTERS
from .._utils.memory import aligned_zeros
from .._utils.typing import Floats, Mask
from .algebra import TooLargeError, add, constant, multiply
from .compiling import Compiler, Logarithm
from .formula import Costs, Formula, Number, with_numbers

MAX_CODE, MAX_CONSTANTS = 512, 96
# Errors under these shares of the target's variance and mean square are those of rounding.
_EXACT_OF_VARIANCE, _EXACT_OF_SQUARE = 1e-25, 1e-29


def new_tape(n_rows: int) -> Tape:
    """Return room for the derivatives of a program."""
    # Rows that are a power of two apart would evict each other from the cache.
    jacobian = np.empty((MAX_CONSTANTS + 2, n_rows + NARROW // 2))
    values = aligned_zeros((MAX_CODE + 1) * TAPE_STRIDE, np.float64)
    return Tape(
        values, np.zeros((MAX_CODE, 2), np.int64), np.zeros(N_REGISTERS, np.int64), jacobian
    )


def new_solver() -> Solver:
    """Return room for fitting the constants of a program."""
    size = MAX_CONSTANTS + 1
    return Solver(np.zeros((2, size, size)), np.zeros((size, size)), *np.zeros((3, size)))


def packed_columns(inputs: Floats, y: Floats, weights: Floats) -> Floats:
    """Return rows as the kernels read them, filled up to whole lanes with rows of no weight."""
    n_spare = -len(y) % NARROW
    columns = np.pad(np.vstack([y, np.sqrt(weights), inputs]), [(0, 0), (0, n_spare)], "edge")
    columns[ROOT_WEIGHTS, len(y) :] = 0
    return columns


class FittingRows:
    """Rows in random order, so that their first few are a sample too.

    If it ``has_logarithms``, the ``positive`` inputs may have real exponents at little cost.
    ``worth`` is how many independent rows of equal weight each row counts as.
    """

    def __init__(
        self,
        inputs: Floats,
        y: Floats,
        weights: Floats,
        design_effect: float = 1.0,
        has_logarithms: bool = True,
    ) -> None:
        positive = np.flatnonzero(inputs.min(axis=1) > 0).tolist() if has_logarithms else []
        self.n_rows, self.n_inputs, self.positive = len(y), len(inputs), positive
        self._design_effect, weights = design_effect, weights + 1e-300
        self.inputs, self.y, self.weights = inputs, y, weights / weights.mean()
        self.worth = 1 / (float(np.mean(self.weights**2)) * design_effect)
        logs = np.log(inputs[[*positive]])
        means = logs.mean(axis=1)
        self.logarithms = {
            k: Logarithm(len(inputs) + place, mean)
            for place, (k, mean) in enumerate(zip(positive, means.tolist(), strict=True))
        }
        self.columns = packed_columns(np.vstack([inputs, logs - means[:, None]]), y, self.weights)
        self._totals = np.cumsum(self.columns[ROOT_WEIGHTS] ** 2)
        self.mean = float(np.mean(y * self.weights))
        self.variance = float(np.mean((y - self.mean) ** 2 * self.weights))
        self.exact_loss = _EXACT_OF_VARIANCE * self.variance + _EXACT_OF_SQUARE * self.mean**2
        self.exact_loss += 1e-300
        self.tape, self.solver = new_tape(self.columns.shape[1]), new_solver()
        self.row_evaluations = 0

    def without_logarithms(self) -> "FittingRows":
        """Return the same rows, on which a fit's values are the formula's own numbers."""
        return FittingRows(self.inputs, self.y, self.weights, self._design_effect, False)

    def run(self, code: Code, n_rows: int, max_steps: int = 0, tolerance: float = 0.0) -> float:
        """Fit some constants to the first rows, and return the mean squared error."""
        n_rows = min(n_rows + -n_rows % NARROW, len(self._totals))
        arguments = self.columns, n_rows, self.tape, self.solver, max_steps, tolerance
        squares, n_passes = fit_constants(code, *arguments)
        self.row_evaluations += n_passes * n_rows
        return squares / (float(self._totals[n_rows - 1]) or 1.0)

    def outputs(self, formula: Formula) -> Floats:
        """Return the values of a formula on all rows."""
        return Fit(self, formula).outputs(self.n_rows)

    def with_line(self, formula: Formula) -> Formula:
        """Return a formula with the free weight and intercept that best give the target."""
        values = self.outputs(formula)
        centred = values - (mean := np.mean(values * self.weights))
        weight = np.nan_to_num((centred * self.weights) @ self.y / (centred**2 @ self.weights))
        intercept = constant(float(self.mean - weight * mean))
        return add(intercept, multiply(constant(float(weight)), formula))

    def costs(self, n_rows: float) -> Costs:
        """Return what the parts of a formula cost, if it is fitted to this many rows."""
        return Costs.for_table(max(n_rows * self.worth, 1.0), self.n_inputs)

    def misfit(self, loss: float, n_rows: float) -> float:
        """Return the nats that it takes to describe normal errors, up to a constant."""
        return n_rows * self.worth / 2 * math.log(loss + self.exact_loss)

    def description_length(self, formula: Formula, loss: float) -> float:
        """Return the nats that it takes to describe a formula, and its errors on all rows."""
        return self.misfit(loss, self.n_rows) + self.costs(self.n_rows).of_formula(formula)


class Fit:
    """A compiled formula, whose free numbers are the ``values`` that `improve` changes."""

    def __init__(self, sample: FittingRows, formula: Formula) -> None:
        self._sample, self.start = sample, formula
        self._compiled = compiled = Compiler(formula, sample.logarithms)
        if len(compiled.code) > MAX_CODE or len(compiled.places) > MAX_CONSTANTS:
            raise TooLargeError
        table = np.array(compiled.code, float).reshape(-1, 4)
        places = np.array(compiled.places, np.int64)
        self._code = Code(table[:, :3].astype(np.int64), table[:, 3].copy(), places)
        if compiled.centres:
            self._code.constants[places] *= self._centring(self.values)

    def _centring(self, values: Floats) -> Floats:
        """Return what `Compiler.centres` multiply each free number by."""
        logs, exponents = [0.0] * len(values), values.tolist()
        for coefficient, exponent, mean in self._compiled.centres:
            logs[coefficient] += exponents[exponent] * mean
        return np.exp(np.clip(logs, -300, 300))

    @property
    def values(self) -> Floats:
        return self._code.constants[self._code.places]

    @cached_property
    def is_centred(self) -> Mask:
        """For each value, whether it is a coefficient that the formula has in other units."""
        return np.isin(np.arange(len(self._code.places)), [c for c, *_ in self._compiled.centres])

    def improve(self, n_rows: int, max_steps: int, tolerance: float = 1e-4) -> float:
        """Fit the free numbers to the first rows, and return the mean squared error there."""
        self._sample.solver.is_exponent[:] = 0
        self._sample.solver.is_exponent[self._compiled.exponents] = 1
        return self._sample.run(self._code, n_rows, max_steps, tolerance)

    def loss(self, n_rows: int | None = None) -> float:
        """Return the mean squared error on the first rows, or on all."""
        fixed = self._code._replace(places=self._code.places[:0])
        return self._sample.run(fixed, n_rows or self._sample.n_rows)

    def outputs(self, n_rows: int) -> Floats:
        """Return the formula's values on the first rows."""
        self.loss(n_rows)
        return self._sample.tape.jacobian[1, : min(n_rows, self._sample.n_rows)].copy()

    def linearised(self, n_rows: int) -> tuple[Floats, Floats]:
        """Return the Jacobian, by value and row, and the residuals. Both are weighted."""
        self._sample.run(self._code, n_rows)
        rows = self._sample.tape.jacobian[: len(self._code.places) + 1, :n_rows].copy()
        return rows[:-1], rows[-1]

    def formula(self, values: Floats | None = None, fixed: Collection[int] = ()) -> Formula:
        """Return the formula with its fitted numbers or other ``values``, some now ``fixed``."""
        values = self.values if values is None else values
        plain = (values / self._centring(values)).tolist()
        return with_numbers(self.start, (Number(v, k not in fixed) for k, v in enumerate(plain)))
