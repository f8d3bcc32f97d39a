"""Some rows in memory, and least-squares fits of formulas to them."""

import copy
import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..._kernels.derivatives import ROOT_WEIGHTS, TAPE_STRIDE, Code, Tape
from ..._kernels.lanes import NARROW
from ..._kernels.least_squares import Solver, fit_constants
from ..._model.operators import N_REGISTERS
from ..._utils.memory import aligned_zeros
from ..._utils.typing import Floats, Indices
from ..formulas.compiling import Compiler, Logarithm
from ..formulas.costs import Costs
from ..formulas.formula import Formula, Number, TooLargeError, n_free, with_numbers
from .noise import EQUAL_ERRORS, Noise, student_loss

# The most instructions and free numbers of a formula that can be fitted.
_MAX_CODE = 512
MAX_CONSTANTS = 96
# Errors under these shares of the target's variance and of its squared mean are those of rounding.
_EXACT_OF_VARIANCE = 1e-25
_EXACT_OF_SQUARE = 1e-29
# The rows that a formula must leave over, beyond its numbers, for its errors to say anything.
_MIN_SPARE_ROWS = 2
# A robust fit renews the weights of the rows after this many steps.
_STEPS_PER_WEIGHTING = 5
# This keeps a divisor or the argument of a logarithm above zero.
TINY = 1e-300


def new_tape(n_rows: int, knee: float = 0.0) -> Tape:
    """Return room for the derivatives of a program."""
    return Tape(
        values=aligned_zeros((_MAX_CODE + 1) * TAPE_STRIDE, np.float64),
        links=np.zeros((_MAX_CODE, 2), np.int64),
        registers=np.zeros(N_REGISTERS, np.int64),
        # Rows that are a power of two apart would evict each other from the cache.
        jacobian=np.empty((MAX_CONSTANTS + 2, n_rows + NARROW // 2)),
        knee=knee,
    )


def new_solver() -> Solver:
    """Return room for fitting the constants of a program."""
    size = MAX_CONSTANTS + 1
    return Solver(
        grams=np.zeros((2, size, size)),
        factor=np.zeros((size, size)),
        step=np.zeros(size),
        best=np.zeros(size),
        is_exponent=np.zeros(size),
    )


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

    With ``has_logarithms``, the ``positive`` inputs may have real exponents at little cost. Without
    it, the values of a `Fit` are the formula's own numbers. The ``weights`` include the noise's,
    and have been divided by their mean, ``weight_unit``. A loss up to ``exact_loss`` is rounding.
    """

    def __init__(
        self, rows: Measurements, noise: Noise = EQUAL_ERRORS, *, has_logarithms: bool = True
    ) -> None:
        inputs, y, weights, design_effect = rows
        self.rows = rows
        self.noise = noise
        self.inputs = inputs
        self.y = y
        self.n_rows = len(y)
        self.n_inputs = len(inputs)
        self.row_worth = 1 / design_effect

        weights = weights * noise.precisions(y) + TINY
        self.weight_unit = float(weights.mean())
        self.weights = weights / self.weight_unit
        self._mean_log_weight = float(np.log(self.weights).mean())
        self.mean = float(np.mean(y * self.weights))
        self.variance = float(np.mean((y - self.mean) ** 2 * self.weights))
        self.exact_loss = (
            _EXACT_OF_VARIANCE * self.variance + _EXACT_OF_SQUARE * self.mean**2 + TINY
        )

        self.positive = np.flatnonzero(inputs.min(axis=1) > 0).tolist() if has_logarithms else []
        self.logarithms = {
            k: Logarithm(place, float(np.log(inputs[k]).mean()))
            for place, k in enumerate(self.positive, len(inputs))
        }
        self.columns = self.packed(inputs, y, self.weights)
        self.tape = new_tape(self.columns.shape[1], noise.knee)
        self.solver = new_solver()
        self.row_evaluations = 0

    def packed(self, inputs: Floats, y: Floats, weights: Floats) -> Floats:
        """Return any rows as `packed_columns`, with the logarithms that the formulas here read."""
        logs = [np.log(inputs[k]) - logarithm.mean for k, logarithm in self.logarithms.items()]
        return packed_columns(np.vstack([inputs, *logs]), y, weights)

    def without_logarithms(self) -> "FittingRows":
        """Return the same rows, on which a fit's values are the formula's own numbers."""
        return FittingRows(self.rows, self.noise, has_logarithms=False)

    def _least_squares(
        self, code: Code, columns: Floats, n_rows: int, max_steps: int = 0, tolerance: float = 0.0
    ) -> float:
        width = n_rows + -n_rows % NARROW
        squares, n_passes = fit_constants(
            code, columns, width, self.tape, self.solver, max_steps, tolerance
        )
        self.row_evaluations += n_passes * width
        return squares / min(width, self.n_rows)

    def run(self, code: Code, n_rows: int, max_steps: int = 0, tolerance: float = 0.0) -> float:
        """Fit some constants to the first rows, and return the loss: a mean squared error.

        Under outliers, this is least squares with weights that follow the errors.
        """
        n_rows = min(n_rows, self.n_rows)
        if not self.noise.has_outliers:
            return self._least_squares(code, self.columns, n_rows, max_steps, tolerance)
        fixed = code._replace(places=code.places[:0])
        columns = self.columns[:, : n_rows + -n_rows % NARROW].copy()
        n_weightings = math.ceil(max_steps / _STEPS_PER_WEIGHTING)
        # The last pass takes no step. It measures the loss, and leaves the Jacobian on the tape.
        for n_steps in [_STEPS_PER_WEIGHTING] * n_weightings + [0]:
            self._least_squares(fixed, self.columns, n_rows)
            errors = self.tape.jacobian[0, :n_rows]
            loss, weights = student_loss(errors, min_variance=self.exact_loss / 1000)
            columns[ROOT_WEIGHTS, :n_rows] = self.columns[ROOT_WEIGHTS, :n_rows] * np.sqrt(weights)
            self._least_squares(code, columns, n_rows, max_steps=n_steps, tolerance=tolerance)
        return loss

    def outputs(self, formula: Formula, n_rows: int | None = None) -> Floats:
        """Return the values of a formula on the first rows, or on all."""
        return Fit(self, formula).outputs(n_rows)

    def costs(self, n_rows: float | None = None, loss: float = math.inf) -> Costs:
        """Return what the parts of a formula cost, if it has a loss on this many rows, or all."""
        n_effective = (n_rows or self.n_rows) * self.row_worth
        signal = self.variance / (loss + self.exact_loss)
        return Costs.for_table(max(n_effective, 1.0), max(signal, 1.0), self.n_inputs)

    def misfit(self, loss: float, n_rows: int | None = None) -> float:
        """Return the nats that it takes to describe the errors, comparable under any noise."""
        n_effective = (n_rows or self.n_rows) * self.row_worth
        return n_effective / 2 * (math.log(loss + self.exact_loss) - self._mean_log_weight)

    def description_length(self, formula: Formula, loss: float, n_fits: int = 1) -> float:
        """Return the nats that it takes to describe a formula, and its errors on all rows.

        Its numbers may have been fitted several times, each to a part of the rows. The variance of
        the errors is estimated without bias, so that nothing is gained by interpolating few rows.
        """
        n_numbers = n_free(formula)
        n_spare = self.n_rows - n_fits * n_numbers
        if n_spare < min(_MIN_SPARE_ROWS, n_fits * n_numbers - 1):
            return math.inf
        variance = loss * self.n_rows / max(n_spare, 1)
        costs = self.costs(self.n_rows / n_fits, variance)
        cost = costs.of_formula(formula) + (n_fits - 1) * n_numbers * costs.number
        return self.misfit(variance) + cost


class Fit:
    """A compiled formula, whose free numbers are the ``values`` that `improve` changes.

    ``start`` is the formula as it was given. A method that takes ``n_rows`` reads that many of the
    sample's first rows, and by default all.
    """

    def __init__(self, sample: FittingRows, formula: Formula) -> None:
        compiled = Compiler(formula, sample.logarithms)
        if len(compiled.code) > _MAX_CODE or len(compiled.places) > MAX_CONSTANTS:
            raise TooLargeError
        self._sample = sample
        self.start = formula
        self._exponents = compiled.exponents
        self.centres = compiled.centres
        table = np.array(compiled.code, float).reshape(-1, 4)
        places = np.array(compiled.places, np.int64)
        self._code = Code(table[:, :3].astype(np.int64), table[:, 3].copy(), places)
        if self.centres:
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
        numbers = values.tolist()
        for coefficient, exponent, mean in self.centres:
            logs[coefficient] += numbers[exponent] * mean
        return np.exp(np.clip(logs, -300, 300))

    @property
    def values(self) -> Floats:
        return self._code.constants[self._code.places]

    def _count(self, n_rows: int | None) -> int:
        return min(n_rows or self._sample.n_rows, self._sample.n_rows)

    def improve(self, max_steps: int, n_rows: int | None = None, tolerance: float = 1e-4) -> float:
        """Fit the free numbers by the Levenberg-Marquardt method, and return the loss."""
        self._sample.solver.is_exponent[:] = 0
        self._sample.solver.is_exponent[self._exponents] = 1
        return self._sample.run(self._code, self._count(n_rows), max_steps, tolerance)

    def loss(self, n_rows: int | None = None) -> float:
        """Return the mean squared error."""
        fixed = self._code._replace(places=self._code.places[:0])
        return self._sample.run(fixed, self._count(n_rows))

    def outputs(self, n_rows: int | None = None) -> Floats:
        """Return the formula's values."""
        self.loss(n_rows)
        return self._sample.tape.jacobian[1, : self._count(n_rows)].copy()

    def linearised(self, n_rows: int | None = None) -> tuple[Floats, Floats]:
        """Return the Jacobian, by value and row, and the residuals. Both are weighted."""
        n_rows = self._count(n_rows)
        self._sample.run(self._code, n_rows)
        rows = self._sample.tape.jacobian[: len(self._code.places) + 1, :n_rows].copy()
        return rows[:-1], rows[-1]

    def linearised_at(self, columns: Floats) -> tuple[Floats, Floats]:
        """Return the Jacobian and the formula's values on other rows that the sample has packed."""
        width = columns.shape[1]
        tape = new_tape(width)
        n_values = len(self._code.places)
        fit_constants(self._code, columns, width, tape, self._sample.solver, 0, 0.0)
        return tape.jacobian[:n_values, :width], tape.jacobian[n_values + 1, :width]

    def formula(self, values: Floats | None = None, exact: Collection[int] = ()) -> Formula:
        """Return the formula with its fitted numbers or other ``values``, some now ``exact``."""
        if values is None:
            values = self.values
        plain = (values / self._centring(values)).tolist()
        numbers = (Number(value, k not in exact) for k, value in enumerate(plain))
        return with_numbers(self.start, numbers)
