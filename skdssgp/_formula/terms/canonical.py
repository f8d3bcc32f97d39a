"""Compiling a user's term so that its printed text is the same after any further round trip."""

from collections.abc import Sequence

from ..._model.features import Column
from ..._model.program import Program
from .compiling import TermCompiler
from .parsing import ParsedTerm
from .printing import term_text

# Printing folds constants, which can make more of them foldable. A few passes settle that.
_MAX_PASSES = 6


def canonical_program(
    compiler: TermCompiler, term: ParsedTerm, columns: Sequence[Column]
) -> Program:
    """Return a program for the term whose text parses to a program of the same text."""
    for _ in range(_MAX_PASSES):
        program = compiler.compile(term)
        features = {place: feature for feature, place in compiler.features.items()}
        inputs = sorted(program.inputs)
        renumbered = program.renumbered({k: place for place, k in enumerate(inputs)})
        # A coefficient that comes first becomes part of a feature, and takes no instruction.
        text = term_text(renumbered, [features[k] for k in inputs], columns, literal=True)
        if text == term.text:
            break
        term = ParsedTerm(text, term.origin)
    return program
