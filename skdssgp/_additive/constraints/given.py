"""The user's own terms: compiled for the training table, and checked against the constraints."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._formula.codes import special_code
from ..._formula.signs import weight_sign
from ..._formula.terms.canonical import canonical_program
from ..._formula.terms.compiling import TermCompiler
from ..._formula.terms.features import TermFeatures
from ..._formula.terms.parsing import ParsedTerm
from ..._formula.terms.printing import term_text
from ..._formula.terms.reading import column_reading
from ..._model.constraints import Constraints
from ..._model.features import Feature
from ..._model.model import DecisionFunction
from ..._model.operators import N_REGISTERS, Instruction, Op
from ..._model.program import Program
from ..._model.size import term_size
from ..._training.context import FitContext
from ..._training.prediction.predictor import PackedFunction
from ..._training.preprocessing.preprocessor import MAX_FEATURES
from ..._training.preprocessing.problem import OutputSpec
from ..._training.preprocessing.target_encoding import CrossFittedTable
from ..._utils.floats import TINY
from ..._utils.memory import rows_in_budget
from ..._utils.sampling import MEDIUM_SAMPLE, subsample_indices
from ..._utils.typing import Floats


class GivenTerm(NamedTuple):
    """A user's term, and its ``sample`` of values.

    The search reads it ``scaled``: less its ``centre``, less the multiples of earlier terms that
    are ``removed``, and times its ``unit``. ``removed`` has their places, programs and factors.
    """

    program: Program
    size: int
    centre: float
    unit: float
    parsed: ParsedTerm
    sample: Floats
    removed: tuple[tuple[int, Program, float], ...] = ()

    @property
    def scaled(self) -> Program:
        total = N_REGISTERS - 1
        code = [*self.program.instructions]
        for _, program, factor in self.removed:
            code += [Instruction(Op.LOAD, total), Instruction(Op.ADD, total, 0)]
            code += [Instruction(Op.LOAD, register) for register in program.registers]
            code += program.instructions
            code += [Instruction(Op.ADD_SCALED, total, 0, -factor)]
            code += [Instruction(Op.LOAD, 0), Instruction(Op.ADD, 0, total)]
        shift = Instruction(Op.LOAD, 1, 0, self.centre), Instruction(Op.SUB, 0, 1)
        scale = Instruction(Op.LOAD, 1, 0, self.unit), Instruction(Op.MUL, 0, 1)
        return Program.of([*code, *shift, *scale])


def check_term(
    term: ParsedTerm,
    program: Program,
    features: Sequence[Feature],
    limits: Constraints,
    weight: float = 0,
) -> None:
    """Raise if the constraints forbid a term, whose ``weight`` is zero unless it is fixed.

    A special code stands outside the order of its column, so it may have any weight.
    """
    if not limits.allows({features[k].column for k in program.inputs}):
        raise term.error("It combines columns that interaction_cst keeps apart")
    if not weight and special_code(program, features):
        return
    if (sign := weight_sign(program, features, limits)) is None:
        raise term.error("It may both rise and fall with the columns of monotonic_cst")
    if sign * weight < 0:
        raise term.error("It moves against monotonic_cst")


def centre_and_unit(values: Floats) -> tuple[float, float]:
    """Return how to scale a term: about its median, which leaves a rare condition mostly zero."""
    centre = float(np.partition(values, len(values) // 2)[len(values) // 2])
    reach = float(np.abs(values - centre).max())
    return centre, 1 / max(reach or 1.0, TINY)


def _standardised(
    parsed: ParsedTerm, program: Program, features: Sequence[Feature], values: Floats
) -> GivenTerm:
    centre, unit = centre_and_unit(values)
    return GivenTerm(
        program=program,
        size=term_size(program, features),
        centre=centre,
        unit=unit,
        parsed=parsed,
        sample=values,
    )


def _exact_if_code(program: Program, compiler: TermCompiler, output: OutputSpec) -> Program:
    """Return a term, with its column unclipped if it tests for a special code.

    Clipping would hide a code that is far out, or give it all the values beyond it.
    """
    features: Any = (*output.model_features, *compiler.features)
    if not special_code(program, features):
        return program
    return program.renumbered(
        {k: compiler.place(features[k].unclipped()) for k in sorted(program.inputs)}
    )


def given_terms(
    context: FitContext, terms: Sequence[ParsedTerm], ops: tuple[Op, ...]
) -> tuple[OutputSpec, list[GivenTerm]]:
    """Return the fit's features followed by those that the user's terms need, and those terms."""
    (output,) = context.outputs
    table = context.data.table
    searched = context.pool.data.table
    reader = TermFeatures(table.columns, partial(column_reading, table, output.model_features))
    compiler = TermCompiler(reader, len(output.features), ops)
    compiled = {canonical_program(compiler, term, table.columns): term for term in terms}
    # A constant is part of the intercept.
    programs = {
        _exact_if_code(p, compiler, output): term for p, term in compiled.items() if p.inputs
    }
    if offset := context.offset:
        # The offset is among the texts of ``terms_``, which may be given back.
        text = partial(term_text, columns=table.columns)
        known = (*output.model_features, *compiler.features)
        taken = text(offset.program, offset.features)
        programs = {p: term for p, term in programs.items() if text(p, known) != taken}
    reader.warn_of_unknown()
    if not programs:
        return output, []
    added = tuple(compiler.features)
    if len(added) > MAX_FEATURES // 2:
        raise ValueError(f"terms may read at most {MAX_FEATURES // 2} columns and category lists.")
    features = output.model_features + added
    packed = PackedFunction(DecisionFunction.of_terms(features, [*programs]), len(programs))
    rows = subsample_indices(table.n_rows, min(MEDIUM_SAMPLE, rows_in_budget(len(programs), 1 / 2)))
    pairs = zip(programs, packed.outputs(table, rows), strict=True)
    if isinstance(searched, CrossFittedTable):
        added = tuple(map(searched.reading, added))
    return (
        OutputSpec(0, output.features + added, features),
        [_standardised(programs[program], program, features, values) for program, values in pairs],
    )
