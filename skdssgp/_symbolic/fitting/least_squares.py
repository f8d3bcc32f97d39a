"""Some rows in memory, and least-squares fits of formulas to them."""

import copy
import math
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._kernels.derivatives import ROOT_WEIGHTS, TAPE_STRIDE, Code, Tape
from ..._kernels.lanes import NARROW
from ..._kernels.least_squares import Solver, fit_constants
from ..._model.operators import N_REGISTERS
from ..._utils.memory import aligned_zeros
from ..._utils.typing import Floats, Indices, Mask
from ..formulas.algebra import TooLargeError, add, constant, multiply
from ..formulas.compiling import Compiler, Logarithm
from ..formulas.formula import Costs, Formula, Number, n_free, with_numbers
from .noise import EQUAL_ERRORS, Noise, student

MAX_CODE, MAX_CONSTANTS = 512, 96
# Errors under these shares of the target's variance and mean square are those of rounding.
_EXACT_OF_VARIANCE, _EXACT_OF_SQUARE = 1e-25, 1e-29
# The rows that a formula must leave over, beyond its numbers, for its errors to say anything.
_LEAST_SPARE_ROWS = 2
_STEPS_PER_WEIGHTING = 5


def new_tape(n_rows: int, knee: float = 0.0) -> Tape:
    """Return room for the derivatives of a program."""
    # Rows that are a power of two apart would evict each other from the cache.
    jacobian = np.empty((MAX_CONSTANTS + 2, n_rows + NARROW // 2))
    values = aligned_zeros((MAX_CODE + 1) * TAPE_STRIDE, np.float64)
    links = np.zeros((MAX_CODE, 2), np.int64)
    registers = np.zeros(N_REGISTERS, np.int64)
    return Tape(values, links, registers, jacobian, knee)


def new_solver() -> Solver:
    """Return room for fitting the constants of a program."""
    size = MAX_CONSTANTS + 1
    return Solver(np.zeros((2, size, size)), np.zeros((size, size)), *np.zeros((3, size)))


def packed_columns(inputs: Floats, y: Floats, weights: Floats) -> Floats:
    """Return rows as the kernels read them, filled up to whole lanes with rows of no weight."""
    n_spare = -len(y) % NARROW
    columns = np.pad(np.vstack([y, np.sqrt(weights), inputs]), [(0, 0), (0, n_spare)], "edge")
    columns[ROOT_WEIGHTS, len(y) :] = 0
    return np.ascontiguousarray(columns)


class Measurements(NamedTuple):
    """Some rows: their ``inputs`` by input and row, their targets, and their weights.

    The weights are inverse variances. The ``design_effect`` is how many rows are worth one.
    """

    inputs: Floats
    y: Floats
    weights: Floats
    design_effect: float = 1.0

    def take(self, rows: Indices | slice) -> "Measurements":
        """Return some of the rows."""
        return self._replace(
            inputs=self.inputs[:, rows], y=self.y[rows], weights=self.weights[rows]
        )


class FittingRows:
    """Rows in random order, so that their first few are a sample too, under some ``noise``.

    If it ``has_logarithms``, the ``positive`` inputs may have real exponents at little cost. The
    ``weights`` include the noise's, and have been divided by their mean, the ``unit``.
    """

    def __init__(
        self, rows: Measurements, noise: Noise = EQUAL_ERRORS, has_logarithms: bool = True
    ) -> None:
        inputs, y, weights, design_effect = rows
        self.rows = rows
        self.noise = noise
        self.inputs = inputs
        self.y = y
        self.n_rows = len(y)
        self.n_inputs = len(inputs)
        self.worth = 1 / design_effect
        weights = weights * noise.precisions(y) + 1e-300
        self.unit = float(weights.mean())
        self.weights = weights / self.unit
        self._log_weight = float(np.log(self.weights).mean())
        self.positive = np.flatnonzero(inputs.min(axis=1) > 0).tolist() if has_logarithms else []
        self.logarithms = {
            k: Logarithm(len(inputs) + place, float(np.log(inputs[k]).mean()))
            for place, k in enumerate(self.positive)
        }
        self.columns = self.packed(inputs, y, self.weights)
        self.mean = float(np.mean(y * self.weights))
        self.variance = float(np.mean((y - self.mean) ** 2 * self.weights))
        self.exact_loss = _EXACT_OF_VARIANCE * self.variance + _EXACT_OF_SQUARE * self.mean**2
        self.exact_loss += 1e-300
        self.tape = new_tape(self.columns.shape[1], noise.knee)
        self.solver = new_solver()
        self.row_evaluations = 0

    def packed(self, inputs: Floats, y: Floats, weights: Floats) -> Floats:
        """Return any rows as `packed_columns`, with the logarithms that the formulas here read."""
        logs = [np.log(inputs[k]) - own.mean for k, own in self.logarithms.items()]
        return packed_columns(np.vstack([inputs, *logs]), y, weights)

    def without_logarithms(self) -> "FittingRows":
        """Return the same rows, on which a fit's values are the formula's own numbers."""
        return FittingRows(self.rows, self.noise, has_logarithms=False)

    def _squares(
        self, code: Code, columns: Floats, n_rows: int, max_steps: int, tolerance: float
    ) -> float:
        width = n_rows + -n_rows % NARROW
        arguments = columns, width, self.tape, self.solver, max_steps, tolerance
        squares, n_passes = fit_constants(code, *arguments)
        self.row_evaluations += n_passes * width
        return squares / min(width, self.n_rows)

    def _run_robustly(self, code: Code, n_rows: int, max_steps: int, tolerance: float) -> float:
        """Do as `run` does, by least squares with weights that follow the errors."""
        fixed = code._replace(places=code.places[:0])
        columns = self.columns[:, : n_rows + -n_rows % NARROW].copy()
        for n_steps in [_STEPS_PER_WEIGHTING] * math.ceil(max_steps / _STEPS_PER_WEIGHTING) + [0]:
            self._squares(fixed, self.columns, n_rows, 0, 0.0)
            loss, weights = student(self.tape.jacobian[0, :n_rows], self.exact_loss / 1000)
            columns[ROOT_WEIGHTS, :n_rows] = self.columns[ROOT_WEIGHTS, :n_rows] * np.sqrt(weights)
            self._squares(code, columns, n_rows, n_steps, tolerance)
        return loss

    def run(self, code: Code, n_rows: int, max_steps: int = 0, tolerance: float = 0.0) -> float:
        """Fit some constants to the first rows, and return the loss: a mean squared error."""
        n_rows = min(n_rows, self.n_rows)
        if self.noise.have_outliers:
            return self._run_robustly(code, n_rows, max_steps, tolerance)
        return self._squares(code, self.columns, n_rows, max_steps, tolerance)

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

    def costs(self, n_rows: float, loss: float = math.inf) -> Costs:
        """Return what the parts of a formula cost, if it has a loss on this many rows."""
        signal = max(self.variance / (loss + self.exact_loss), 1.0)
        return Costs.for_table(max(n_rows * self.worth, 1.0), signal, self.n_inputs)

    def misfit(self, loss: float, n_rows: float) -> float:
        """Return the nats that it takes to describe the errors, comparable under any noise."""
        return n_rows * self.worth / 2 * (math.log(loss + self.exact_loss) - self._log_weight)

    def description_length(self, formula: Formula, loss: float, n_fits: int = 1) -> float:
        """Return the nats that it takes to describe a formula, and its errors on all rows.

        Its numbers may have been fitted several times, each to a part of the rows. The variance of
        the errors is estimated without bias, so that nothing is gained by interpolating few rows.
        """
        n_numbers = n_free(formula)
        n_spare = self.n_rows - n_fits * n_numbers
        if n_spare < min(_LEAST_SPARE_ROWS, n_fits * n_numbers - 1):
            return math.inf
        variance = loss * self.n_rows / max(n_spare, 1)
        costs = self.costs(self.n_rows / n_fits, variance)
        cost = costs.of_formula(formula) + (n_fits - 1) * n_numbers * costs.number
        return self.misfit(variance, self.n_rows) + cost


class Fit:
    """A compiled formula, whose free numbers are the ``values`` that `improve` changes."""

    def __init__(self, sample: FittingRows, formula: Formula) -> None:
        self._sample = sample
        self.start = formula
        self._compiled = compiled = Compiler(formula, sample.logarithms)
        if len(compiled.code) > MAX_CODE or len(compiled.places) > MAX_CONSTANTS:
            raise TooLargeError
        table = np.array(compiled.code, float).reshape(-1, 4)
        places = np.array(compiled.places, np.int64)
        self._code = Code(table[:, :3].astype(np.int64), table[:, 3].copy(), places)
        if compiled.centres:
            self._code.constants[places] *= self._centring(self.values)

    def moved(self, sample: FittingRows, values: Floats) -> "Fit":
        """Return a fit to other rows from other values. Neither sample may have logarithms."""
        other = copy.copy(self)
        other._sample = sample
        other._code = self._code._replace(constants=self._code.constants.copy())
        other._code.constants[self._code.places] = values
        return other

    def _centring(self, values: Floats) -> Floats:
        """Return what `Compiler.centres` multiply each free number by."""
        logs = [0.0] * len(values)
        exponents = values.tolist()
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
        self._sample.run(self._code, n_rows := min(n_rows, self._sample.n_rows))
        rows = self._sample.tape.jacobian[: len(self._code.places) + 1, :n_rows].copy()
        return rows[:-1], rows[-1]

    def at(self, columns: Floats, tape: Tape) -> tuple[Floats, Floats]:
        """Return the Jacobian and the formula's values on other rows that the sample has packed."""
        width = columns.shape[1]
        size = len(self._code.places)
        fit_constants(self._code, columns, width, tape, self._sample.solver, 0, 0.0)
        return tape.jacobian[:size, :width], tape.jacobian[size + 1, :width]

    def formula(self, values: Floats | None = None, fixed: Collection[int] = ()) -> Formula:
        """Return the formula with its fitted numbers or other ``values``, some now ``fixed``."""
        values = self.values if values is None else values
        plain = (values / self._centring(values)).tolist()
        return with_numbers(self.start, (Number(v, k not in fixed) for k, v in enumerate(plain)))
