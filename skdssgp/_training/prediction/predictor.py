"""Computing a model's scores on a table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._data import Table, Window
from ..._glm.losses.links import predictions
from ..._kernels.lanes import WIDTH
from ..._kernels.prediction import STEP, TERM, predict
from ..._model.features import CategoryFeature
from ..._model.model import DecisionFunction, Model
from ..._model.neutral import neutral_factor
from ..._model.operators import N_REGISTERS, OPERATORS, Instruction, Op
from ..._model.program import Program
from ..._utils.memory import IN_CACHE, aligned_zeros, chunks
from ..._utils.typing import Floats, Indices
from .offset import Offset
from .packing import PackedFeatures, flatten

# The `_neutral_fields` of an instruction that treats all cells alike.
_NOT_NEUTRAL = False, 0.0, 0.0
# Adding a factor to zero is the same as multiplying one by it.
_AS_FACTOR = {
    Op.ADD: Op.MUL,
    Op.ABOVE: Op.GATE_ABOVE,
    Op.BELOW: Op.GATE_BELOW,
    Op.RAMP_ABOVE: Op.HINGE_ABOVE,
    Op.RAMP_BELOW: Op.HINGE_BELOW,
}
_FACTORS = frozenset(_AS_FACTOR.values())


def _neutral_fields(instruction: Instruction, function: DecisionFunction) -> tuple[Any, ...]:
    """Return the end of an instruction's STEP record, which says what a neutral cell gives."""
    neutral = neutral_factor(instruction, function.features)
    if neutral is None:
        return _NOT_NEUTRAL
    factor = neutral.at_zero + neutral.correction
    if OPERATORS[instruction.op].multiplies:
        return True, factor, 0.0
    return True, 1.0, factor


def _as_factors(program: Program) -> list[Instruction] | None:
    """Return instructions that multiply 1 up to a program's output, if it is such a product."""
    if not program.instructions or program.instructions[0].op not in _AS_FACTOR:
        return None
    first, *others = program.instructions
    factors = [first._replace(op=_AS_FACTOR[first.op]), *others]
    is_product = all(i.op in _FACTORS and not i.target and i.source >= N_REGISTERS for i in factors)
    return factors if is_product else None


class PackedFunction:
    """A decision function as the arrays that the prediction kernel runs.

    With ``n_outputs``, the outputs of that many of its last programs are returned too. Each row of
    ``weights``, an intercept and a weight for each program, gives a score in place of its own.
    """

    def __init__(self, function: DecisionFunction, n_outputs: int = 0, weights: Any = None) -> None:
        self.function = function
        self.n_outputs = n_outputs
        self.inputs = PackedFeatures(function.features)
        read = set().union(*(program.inputs for program in function.programs))
        categorical_sources = {
            source
            for source, feature in enumerate(function.features, start=N_REGISTERS)
            if isinstance(feature, CategoryFeature)
        }
        steps = list[tuple[Any, ...]]()
        terms = []
        # Later programs may read a program's output, as an input that follows the features.
        for as_input, program in enumerate(function.programs, start=len(function.features)):
            factors = _as_factors(program)
            if not factors:
                # The registers that the program uses start at zero.
                used = {0, *[register for i in program.instructions for register in i[1:3]]}
                steps += [(Op.LOAD, r, 0, 0.0, *_NOT_NEUTRAL) for r in used if r < N_REGISTERS]
            for instruction in factors or program.instructions:
                if instruction.source in categorical_sources:
                    steps.append(instruction + _neutral_fields(instruction, function))
                else:
                    steps.append(instruction + _NOT_NEUTRAL)
            terms.append((len(steps), function.vote or as_input in read, bool(factors)))
        self.steps = np.array(steps, STEP)
        self.terms = np.array(terms, TERM)
        # A rough count of the operations for one row.
        self.cost = len(steps) + 8 * len(function.features)
        if weights is None:
            weights = [(function.intercept, *function.weights)]
        weights = np.array(weights, float)
        self._intercepts = weights[:, :1]
        self._weights = weights[:, 1:].copy()

    def run(self, window: Window) -> tuple[Floats, Floats]:
        """Return the uncalibrated scores and the programs' outputs, each with the rows last."""
        n_rows = len(window.rows)
        padded = n_rows + -n_rows % WIDTH
        scores = self._intercepts.repeat(padded, axis=1)
        outputs = np.empty((self.n_outputs, padded))
        n_slots = N_REGISTERS + len(self.inputs.features) + len(self.terms)
        predict(
            flatten(window),
            self.inputs.features,
            self.inputs.lookup,
            self.steps,
            self.terms,
            self._weights,
            bool(self.function.vote),
            aligned_zeros(n_slots * WIDTH, np.float64),
            scores,
            outputs,
        )
        return scores[:, :n_rows], outputs[:, :n_rows]

    def stream(
        self, table: Table, rows: Indices | None = None
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """Yield a slice and the results of `run` for each chunk of the given rows, or of all."""
        width = len(self.inputs.columns) + len(self._weights) + self.n_outputs
        for chunk in chunks(table.n_rows if rows is None else len(rows), width, IN_CACHE):
            chunk_rows = np.arange(chunk.start, chunk.stop) if rows is None else rows[chunk]
            yield chunk, *self.run(table.window(chunk_rows, self.inputs.columns))

    def scores(self, table: Table, rows: Indices | None = None) -> Floats:
        """Return the scores before calibration, for each row of weights."""
        return np.hstack([scores for _, scores, _ in self.stream(table, rows)])

    def raw(self, table: Table, rows: Indices | None = None) -> Floats:
        """Return the function's own scores, before calibration."""
        return self.scores(table, rows)[0]

    def outputs(self, table: Table, rows: Indices | None = None, dtype: Any = np.float64) -> Any:
        """Return the programs' outputs, by program and row."""
        result = np.empty((self.n_outputs, table.n_rows if rows is None else len(rows)), dtype)
        for chunk, _, outputs in self.stream(table, rows):
            result[:, chunk] = outputs
        return result


def weight_matrix(model: Model) -> Floats:
    """Return a row for each function of a model with shared terms: its intercept and weights."""
    return np.array([(function.intercept, *function.weights) for function in model.functions])


class Predictor:
    """A model's packed functions. ``cost`` is a rough count of the operations for one row."""

    def __init__(self, model: Model) -> None:
        weights = weight_matrix(model) if model.shared else None
        self.functions = [
            PackedFunction(function, weights=weights) for function in model.distinct_functions
        ]
        self.model = model
        self._offset = Offset.of(model)
        self.used_columns = model.used_columns
        self.cost = sum(packed.cost for packed in self.functions)
        self.cost += sum(len(function.programs) + 50 for function in model.functions)

    def offsets(self, table: Table) -> Floats | float:
        """Return each row's offset, or 0. It raises if a row has none, so every reader calls it."""
        return self._offset.values(table) if self._offset else 0.0

    def scores(self, table: Table) -> Floats:
        """Return a score for each class under softmax, and else one score a row."""
        self.offsets(table)  # only as a check: the offset is a term of the score already
        return self._scores(table)

    def predictions(self, table: Table) -> Floats:
        """Return a regressor's predictions."""
        model = self.model
        offsets = self.offsets(table)
        scores = self._scores(table)
        if model.is_capped:
            scores = np.minimum(scores, offsets + model.max_score)
        return predictions(scores, model.link)

    def _scores(self, table: Table) -> Floats:
        n_scores = len(self.model.functions)
        scores = np.empty((table.n_rows, n_scores))
        for k, packed in enumerate(self.functions):
            calibration = packed.function.calibration
            for chunk, raw, _ in packed.stream(table):
                scores[chunk, k : k + len(raw)] = (calibration(raw) if calibration else raw).T
        return scores[:, 0] if n_scores == 1 else scores
