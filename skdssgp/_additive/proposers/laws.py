"""A short run of the search for a formula, where a regressor's target may follow a law."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._formula.terms.operators import FunctionSet
from ..._model.operators import Op
from ..._model.program import Program
from ..._symbolic.fitting.least_squares import FittingRows, Measurements
from ..._symbolic.fitting.panel import refitted
from ..._symbolic.formulas.compiling import weighted_program
from ..._symbolic.formulas.vocabulary import Vocabulary
from ..._symbolic.inputs.rows import read_inputs, relevant_inputs
from ..._symbolic.search.screening import unexplained_share
from ..._symbolic.search.stepwise import FormulaSearch
from ..._training.parallel.stopping import StopToken
from ..._training.preprocessing.problem import Problem, Sample

_N_ROWS, _MAX_INPUTS, _N_STEPS, _MAX_INSTRUCTIONS = 1024, 9, 6, 24
# A law leaves no more than this share of the variance.
_MAX_UNEXPLAINED = 0.02


@np.errstate(all="ignore")
def law_terms(
    problem: Problem, inputs: Sequence[int], sample: Sample, ops: tuple[Op, ...], stop: StopToken
) -> list[Program]:
    """Return the terms of a formula in some inputs that is all but the whole target, or none.

    Boosting would reach the same error with many more terms, and only within the training range.
    """
    chosen = np.random.default_rng(0).permutation(len(sample.rows))[:_N_ROWS]
    indices = sample.rows[chosen]
    features = tuple(problem.features[k] for k in inputs)
    y = problem.y[indices] - (0 if problem.offsets is None else problem.offsets[indices])
    x = read_inputs(replace(problem, features=features), indices)
    kept = relevant_inputs(x, y, _MAX_INPUTS)
    rows = FittingRows(Measurements(x[kept], y, sample.weights[chosen], problem.design_effect))
    # Most tables end here, so they neither run the search nor compile its kernels.
    if not unexplained_share(rows) < _MAX_UNEXPLAINED:
        return []
    vocabulary = Vocabulary.of(FunctionSet(ops, ()))
    search = FormulaSearch(rows, vocabulary, _MAX_INSTRUCTIONS)
    search.start_from_regressions(stop)
    search.advance(_N_STEPS, stop)
    if search.champion.loss > _MAX_UNEXPLAINED * rows.variance:
        return []
    places = {place: inputs[k] for place, k in enumerate(kept)}
    terms = refitted(search.champion.formula, rows.without_logarithms())
    programs = (weighted_program((term,), vocabulary.has_power).program for term in terms)
    return [program.renumbered(places) for program in programs]
