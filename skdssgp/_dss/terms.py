"""One program that is a weighted sum of short ones, its terms.

Register 0 starts at the intercept. Each term runs on register 1, and is then added with its weight.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import dropwhile

import numpy as np

from .._kernels.genes import encode, set_constants
from .._kernels.layout import Array
from .._model.operators import N_REGISTERS, Instruction, Op
from .._model.program import MAX_LENGTH, Program

# The instructions that clear register 1 before a term, and add it afterwards.
OVERHEAD = 2


def input_term(source: int) -> Program:
    """Return the term that is just one input, given as an instruction's source."""
    return Program((Instruction(Op.ADD, 0, source),))


def is_input(term: Program) -> bool:
    """Return whether a term is just one input."""
    op, _, source, _ = term.instructions[0]
    return len(term) == 1 and op is Op.ADD and source >= N_REGISTERS


def size_in_sum(term: Program) -> int:
    """Return the most instructions that a term takes up in a sum."""
    return 1 if is_input(term) else len(term) + OVERHEAD


def weighted_sum(terms: Sequence[Program], weights: Sequence[float]) -> Program:
    """Return the program that adds the weighted terms to the intercept, which is ``weights[0]``."""
    code = [Instruction(Op.LOAD, 0, 0, weights[0])]
    for term, weight in zip(terms, weights[1:], strict=True):
        if is_input(term):
            code.append(Instruction(Op.ADD_SCALED, 0, term.instructions[0].source, weight))
        else:
            code += [Instruction(Op.LOAD, 1), *term.on_registers([1])]
            code.append(Instruction(Op.ADD_SCALED, 0, 1, weight))
    return Program.of(code)


def shifted_sum(program: Program, shift: float) -> Program:
    """Return a `weighted_sum` with a number added to its intercept, to three decimals."""
    first, *rest = program.instructions
    return Program((first._replace(constant=round(first.constant + float(shift), 3)), *rest))


def genes_of_sum(terms: Sequence[Program], weights: Sequence[float]) -> Array:
    """Return the genes of a `weighted_sum`, which is far quicker than making it and encoding it."""
    pieces = [_unweighted_genes(), *(_unweighted_genes(term)[1:] for term in terms)]
    genes = np.concatenate(pieces)
    set_constants(genes, np.cumsum([*map(len, pieces)]) - 1, weights)
    return genes


@lru_cache(maxsize=2 * MAX_LENGTH)
def _unweighted_genes(*terms: Program) -> Array:
    """Return the genes of a sum with weights of zero. The intercept's comes first."""
    return encode([weighted_sum(terms, [0] * (len(terms) + 1))])


def terms_of(program: Program) -> list[Program] | None:
    """Return the terms of a `weighted_sum`, or None for any other program."""
    terms, weights, pending = (
        [],
        [i.constant for i in program.instructions[:1]],
        list[Instruction](),
    )
    for op, target, source, constant in program.instructions[1:]:
        if target:
            pending.append(Instruction(op, 0, source if source >= N_REGISTERS else 0, constant))
            continue
        if source >= N_REGISTERS:
            pending = [Instruction(Op.ADD, 0, source)]
        terms.append(Program.of(dropwhile(Instruction(Op.LOAD, 0).__eq__, pending)))
        weights.append(constant)
        pending = []
    is_sum = weights and all(terms) and weighted_sum(terms, weights) == program
    return terms if is_sum else None
