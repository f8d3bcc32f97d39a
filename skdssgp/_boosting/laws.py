"""Finding a few programs whose sum is all but the whole of a regressor's target."""

from collections.abc import Sequence

import numpy as np

from .._glm.design import Candidates
from .._glm.penalty import Limit, Penalty, TermTraits
from .._glm.pruning import exchange
from .._glm.rows import Rows
from .._glm.solver import StepwiseGLM
from .._model.program import Program
from .._utils.typing import Floats32
from .params import ROWS_PER_TERM

_MAX_TERMS = 6
# A law leaves no more than this share of the loss.
_MAX_UNEXPLAINED = 0.02
# Each of its terms divides what is left by this much.
_MIN_FACTOR = 1.5


def sparse_law(
    rows: Rows, programs: Sequence[Program], outputs: Floats32, rng: np.random.Generator
) -> list[Program]:
    """Return the programs that make a law, or none, by stepwise selection without a ridge.

    Boosting would reach the same error with more terms, as its ridge spreads weight among them.
    """
    terms = Candidates(programs, outputs, [TermTraits(len(program), 0.0) for program in programs])
    glm = StepwiseGLM(rows, Penalty(0.0, 0.0), terms.take([]), rows.baseline[:, None], rng)
    constant, fits = glm.loss, []
    # What all the programs together cannot explain, no few of them can.
    together = StepwiseGLM(rows, Penalty(0.0, 0.0), terms, np.zeros((1, 1 + len(programs))), rng)
    together.refit()
    if together.loss > _MAX_UNEXPLAINED * constant:
        return []
    # Among all the programs, many near misses would crowd out the functions of one column.
    simple = terms.take([k for k, program in enumerate(programs) if len(program) == 1])
    # The best single term may be none of the law's, so each size is found by exchanges.
    for n_terms in range(1, min(_MAX_TERMS, len(rows) // ROWS_PER_TERM) + 1):
        for offered in simple, terms:
            exchange(glm, offered, Limit(n_terms, by_count=True))
        loss = max(glm.loss, constant * rows.loss.resolution)
        fits.append((loss * _MIN_FACTOR**n_terms, loss, list(glm.terms)))
        if glm.loss < loss or loss > constant / n_terms:
            break
    _, loss, law = min(fits, key=lambda fit: fit[0])
    return law if loss < _MAX_UNEXPLAINED * constant else []
