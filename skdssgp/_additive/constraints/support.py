"""Keeping to ``min_support``: the fewest rows on either side of a condition, and in a term."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..._data import Table
from ..._kernels.factors import LINEAR
from ..._model.features import Feature, MissingFeature, operand_feature
from ..._model.model import DecisionFunction
from ..._model.operators import WITH_THRESHOLD, Instruction, Op
from ..._model.program import Program
from ..._training.prediction.predictor import PackedFunction
from ..._training.preprocessing.problem import Problem
from ..._utils.memory import rows_in_budget
from ..._utils.statistics import count_lower_bound
from ..._utils.typing import Floats, Mask
from ..variables import Variable, VariableSet

# The rows on which thresholds are screened. The fitted terms are counted on every row.
_SAMPLE_ROWS = 2**17


def with_supported_cuts(
    problem: Problem, variables: Sequence[Variable], ops: tuple[Op, ...], min_support: int
) -> list[Variable]:
    """Return the variables without the thresholds that a sample shows to have too few rows."""
    rows = problem.table.typical_rows(min(_SAMPLE_ROWS, rows_in_budget(len(variables), 1)))
    least = min_support * len(rows) / problem.table.n_represented
    result = []
    for variable, values in zip(
        variables, VariableSet(variables, ops).values(problem, rows), strict=True
    ):
        n_under = np.sort(values).searchsorted(variable.cuts.astype(np.float32), "right")
        cuts = variable.cuts[np.minimum(n_under, len(rows) - n_under) >= least]
        # A variable of two values is a condition in itself.
        is_linear = variable.kinds[LINEAR] and len(variable.cuts) > 1
        only_linear = variable._replace(kinds=(False,) * LINEAR + (is_linear,))
        result.append(variable._replace(cuts=cuts) if len(cuts) else only_linear)
    return result


def _conditions(program: Program, features: Sequence[Feature]) -> Iterator[Program]:
    """Yield for each of a program's conditions a program that is 1 on one side of it, else 0."""
    for place, instruction in enumerate(program.instructions):
        op, _, source, threshold = instruction
        if isinstance(operand_feature(instruction, features), MissingFeature):
            op = Op.ABOVE
            threshold = 0.5
        if op in WITH_THRESHOLD:
            spare = 2 if source == 1 else 1
            test = [Instruction(Op.LOAD, spare), Instruction(Op.ABOVE, spare, source, threshold)]
            result = [Instruction(Op.LOAD, 0), Instruction(Op.ADD, 0, spare)]
            yield Program.of([*program.instructions[:place], *test, *result])


def _rows_by_side(packed: PackedFunction, table: Table) -> Floats:
    """Return `count_lower_bound` on which each program is not zero, and on which it is."""
    sums = np.zeros((2, packed.n_outputs, 3))
    for chunk, _, outputs in packed.stream(table):
        expansion = table.expansion_of(np.arange(chunk.start, chunk.stop))
        addends = np.column_stack([np.ones(len(expansion)), expansion, expansion * (expansion - 1)])
        on = (outputs != 0) @ addends
        sums += on, addends.sum(axis=0) - on
    return count_lower_bound(*np.moveaxis(sums, -1, 0))


def are_supported(
    table: Table, features: tuple[Feature, ...], programs: Sequence[Program], min_support: int
) -> Mask:
    """Return for each program whether it keeps to ``min_support``, counted on every row."""
    if min_support == 1:
        return np.ones(len(programs), bool)
    conditions = [list(_conditions(program, features)) for program in programs]
    counted = list(dict.fromkeys([*programs, *(c for some in conditions for c in some)]))
    packed = PackedFunction(DecisionFunction.of_terms(features, counted), len(counted))
    on, off = (dict(zip(counted, side, strict=True)) for side in _rows_by_side(packed, table))
    least = [
        min([on[program], *(min(on[c], off[c]) for c in some)])
        for program, some in zip(programs, conditions, strict=True)
    ]
    return np.array(least) >= min_support
