"""Finding among the formulas of all runs the best of each size, and the noise that suits them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from ..._training.parallel.stopping import StopToken
from ..fitting.least_squares import Fit, FittingRows
from ..fitting.noise import Noise
from ..fitting.panel import Panel, PanelFit, rows_by_category
from ..formulas.algebra import normalised
from ..formulas.compiling import whole_program
from ..formulas.formula import (
    Formula,
    Number,
    TooLargeError,
    free,
    free_values,
    shape,
    with_free_coefficients,
    with_numbers,
    with_one_more_number,
)
from ..formulas.rewriting import shortest_form
from ..inputs.experiment import Experiment
from ..inputs.rows import SEARCH_ROWS
from ..params import SymbolicParams
from ..search.run import Findings
from ..search.stepwise import FormulaSearch

# This many of the best formulas are varied and simplified once more, on all the training rows.
_N_POLISHED = 3
# Forms are compared on this many of the commonest categories.
_N_COMPARED = 12


class Shortlist(NamedTuple):
    """The best ``formulas`` of each size under a ``noise``, and the least description length."""

    length: float
    noise: Noise
    formulas: list[Formula]


def _shortest(formula: Formula, sample: FittingRows, params: SymbolicParams) -> Formula:
    """Return the `shortest_form`, unless that takes too many instructions or is not allowed."""
    with suppress(TooLargeError):
        shortest = shortest_form(formula, sample.costs())
        whole_program(shortest)  # This raises an error if the registers are too few.
        is_short = params.vocabulary.size(shortest) <= params.max_instructions
        if is_short and params.vocabulary.can_be_model(shortest):
            return shortest
    return formula


def _for_all_rows(
    formulas: Iterable[Formula], sample: FittingRows, params: SymbolicParams, stop: StopToken
) -> Shortlist:
    """Return the shortlist if all rows share their numbers."""
    search = FormulaSearch(sample, params.vocabulary, params.max_instructions)
    for formula in formulas:
        with suppress(TooLargeError):
            search.keep(Fit(sample, formula))
    for scored in sorted(search.by_size.values(), key=attrgetter("length"))[:_N_POLISHED]:
        if params.max_rounds and scored.loss > sample.exact_loss and not stop.expired:
            with suppress(TooLargeError):
                search.simplify(search.extender.relaxer.relaxed(scored.formula), sample.n_rows)
    best = [_shortest(scored.formula, sample, params) for scored in search.by_size.values()]
    return Shortlist(search.champion.length, sample.noise, best)


def _neighbours(fitted: PanelFit) -> Iterator[Formula]:
    """Yield the forms with one number more or fewer: what one category cannot tell, all may."""
    formula = fitted.typical
    by_category = list(map(free_values, fitted.by_category.values() or [formula]))
    for index, median in enumerate(np.median(by_category, axis=0).tolist()):
        nearest_half = round(2 * median) / 2 if abs(median) < 5 else 0.0
        for simple in {0.0, nearest_half}:
            numbers = list(map(free, free_values(formula)))
            numbers[index] = Number(simple)
            with suppress(TooLargeError):
                yield normalised(with_numbers(formula, numbers))
    yield from with_one_more_number(formula)


def _by_category(
    formulas: Iterable[Formula], panel: Panel, params: SymbolicParams, stop: StopToken
) -> Shortlist:
    """Return the shortlist if each category has its own numbers."""
    vocabulary = params.vocabulary
    seen = set[str]()
    by_size: dict[int, tuple[float, PanelFit]] = {}

    def keep_if_best(formula: Formula) -> None:
        if shape(formula) in seen or not vocabulary.allows(formula):
            return
        seen.add(shape(formula))
        with suppress(TooLargeError):
            fitted = panel.fit(formula)
            size = vocabulary.size(formula)
            to_beat = by_size[size][0] if size in by_size else math.inf
            length = panel.length(fitted)
            versions = fitted.common, *fitted.by_category.values()
            if length < to_beat and all(map(vocabulary.can_be_model, versions)):
                length += panel.domain_cost(fitted)
                if length < to_beat:
                    by_size[size] = length, fitted

    for formula in formulas:
        if by_size and stop.expired:
            break
        keep_if_best(_shortest(with_free_coefficients(formula), panel.whole, params))
    varied = None
    while True:
        leaders = sorted(by_size.values(), key=itemgetter(0))[:_N_POLISHED]
        if leaders == varied or stop.expired:
            break
        for _, fitted in leaders:
            for formula in _neighbours(fitted):
                keep_if_best(formula)
        varied = leaders
    length = leaders[0][0] if leaders else math.inf
    return Shortlist(length, panel.whole.noise, [fitted.typical for _, fitted in by_size.values()])


def shortlist(
    findings: Sequence[Findings], experiment: Experiment, params: SymbolicParams, stop: StopToken
) -> Shortlist:
    """Return the shortlist on the training rows, under the best of the noises that runs chose."""
    rows = experiment.training
    codes = experiment.codes
    formulas = dict.fromkeys(formula for found in findings for formula in found.formulas)
    shortlists = []
    for noise in dict.fromkeys(found.noise for found in findings):
        if codes is None:
            # Without logarithms, the coefficient of a real power may be snapped too.
            sample = FittingRows(rows, noise, has_logarithms=False)
            shortlists.append(_for_all_rows(formulas, sample, params, stop))
        else:
            commonest = list(rows_by_category(codes).values())[:_N_COMPARED]
            n_each = SEARCH_ROWS // len(commonest)
            places = np.sort(np.concatenate([category[:n_each] for category in commonest]))
            panel = Panel(rows.take(places), noise, codes[places])
            shortlists.append(_by_category(formulas, panel, params, stop))
    return min(shortlists, key=lambda candidates: candidates.length + candidates.noise.cost)
