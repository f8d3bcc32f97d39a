"""Reading the parameter ``offset``."""

from typing import Any

import numpy as np

from .._data import Table
from .._formula.terms.canonical import canonical_program
from .._formula.terms.compiling import TermCompiler
from .._formula.terms.features import TermFeatures
from .._formula.terms.parsing import ParsedTerm
from .._model.features import CategoryFeature, Feature, NumericFeature
from .._model.operators import Op
from .._training.prediction.offset import Offset

# The rows from which the order of magnitude of a column is estimated.
_SAMPLE_ROWS = 4096


def parse_offset(offset: Any) -> ParsedTerm | None:
    """Return the parsed parameter."""
    if offset is None:
        return None
    if not isinstance(offset, str):
        raise ValueError(
            "offset must be a formula of the columns of X, such as 'log(exposure)'; got "
            f"{offset!r:.80}."
        )
    return ParsedTerm(str(offset), "offset")


def compile_offset(term: ParsedTerm, table: Table) -> Offset:
    """Return the offset on a training table. It reads its columns as they are, unclipped."""

    def feature_of(column: int) -> Feature:
        categories = table.columns[column].categories
        if categories is not None:
            return CategoryFeature(column, (0.0,) * len(categories), missing=0.0, unseen=0.0)
        cells = table.cells(table.typical_rows(_SAMPLE_ROWS), np.array([column]))
        size = np.abs(cells).max(initial=1.0, where=np.isfinite(cells))
        scale = 10.0 ** int(np.log10(size))
        return NumericFeature(
            column, fill=0.0, low=0.0, high=0.0, centre=0.0, scale=scale
        ).unclipped()

    reader = TermFeatures(table.columns, feature_of)
    compiler = TermCompiler(reader, 0, tuple(Op))
    program = canonical_program(compiler, term, table.columns)
    reader.warn_of_unknown()
    if not program.inputs:
        raise term.error("It reads no column, and a constant is part of the intercept")
    features = tuple(compiler.features)
    columns = sorted({features[k].column for k in program.inputs})
    return Offset(program, features, tuple(columns))
