"""Finding among the formulas of all runs the best of each size, and the noise that suits them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..._training.parallel.stopping import StopToken
from ..._utils.typing import Indices
from ..fitting.least_squares import Fit, FittingRows, Measurements
from ..fitting.noise import Noise
from ..fitting.panel import Fitted, Panel, rows_by_category
from ..formulas.algebra import TooLargeError, normalised
from ..formulas.compiling import whole_program
from ..formulas.formula import (
    Formula,
    Number,
    free_values,
    shape,
    with_free_coefficients,
    with_numbers,
    with_one_more_number,
)
from ..formulas.rewriting import shortest_form
from ..params import SymbolicParams
from ..search.run import SEARCH_ROWS, Findings, noise_cost
from ..search.stepwise import FormulaSearch

# The best formulas have their numbers freed and snapped once more, on all the training rows.
_N_POLISHED = 3
# The commonest categories, on which forms are compared.
_N_JUDGES = 12


class Shortlist(NamedTuple):
    """The best ``formulas`` of each size under a ``noise``, and the least description length."""

    length: float
    noise: Noise
    formulas: list[Formula]


def _shortest(formula: Formula, sample: FittingRows, params: SymbolicParams) -> Formula:
    """Return the `shortest_form`, unless that takes too many instructions or is not allowed."""
    with suppress(TooLargeError):
        shortest = shortest_form(formula, sample.costs(sample.n_rows))
        whole_program(shortest)  # raises if the registers are too few
        is_short = params.vocabulary.size(shortest) <= params.max_instructions
        if is_short and params.vocabulary.admits(shortest):
            return shortest
    return formula


def _for_all_rows(
    formulas: Iterable[Formula], sample: FittingRows, params: SymbolicParams, stop: StopToken
) -> Shortlist:
    search = FormulaSearch(sample, params.vocabulary, params.max_instructions)
    for formula in formulas:
        with suppress(TooLargeError):
            search.keep(Fit(sample, formula))
    for member in sorted(search.best.values(), key=lambda own: own.length)[:_N_POLISHED]:
        if params.max_rounds and member.loss > sample.exact_loss and not stop.expired:
            with suppress(TooLargeError):
                search.simplified(search.extender.relaxed(member.formula), sample.n_rows)
    best = [_shortest(member.formula, sample, params) for member in search.best.values()]
    return Shortlist(search.champion.length, sample.noise, best)


def _neighbours(fitted: Fitted) -> Iterator[Formula]:
    """Yield the forms with one number more or fewer: what one category cannot tell, all may."""
    formula = fitted.typical
    values = free_values(formula)
    medians = np.median([*map(free_values, fitted.own.values() or [formula])], axis=0).tolist()
    for place, median in enumerate(medians):
        for simple in {0.0, round(2 * median) / 2 if abs(median) < 5 else 0.0}:
            numbers = [Number(value, True) for value in values]
            numbers[place] = Number(simple)
            with suppress(TooLargeError):
                yield normalised(with_numbers(formula, numbers))
    yield from with_one_more_number(formula)


def _by_category(
    formulas: Iterable[Formula], panel: Panel, params: SymbolicParams, stop: StopToken
) -> Shortlist:
    vocabulary = params.vocabulary
    seen = set[str]()
    best: dict[int, tuple[float, Fitted]] = {}

    def judge(formula: Formula) -> None:
        if (key := shape(formula)) in seen or not vocabulary.allows(formula):
            return
        seen.add(key)
        with suppress(TooLargeError):
            fitted = panel.fit(formula)
            size = vocabulary.size(formula)
            rival, _ = best.get(size, (math.inf, None))
            formulas = fitted.common, *fitted.own.values()
            length = panel.length(fitted) if all(map(vocabulary.admits, formulas)) else math.inf
            if length < rival and (length := length + panel.domain_cost(fitted)) < rival:
                best[size] = length, fitted

    def leaders() -> list[tuple[float, Fitted]]:
        return sorted(best.values(), key=lambda pair: pair[0])[:_N_POLISHED]

    for formula in formulas:
        if best and stop.expired:
            break
        judge(_shortest(with_free_coefficients(formula), panel.whole, params))
    earlier = None
    while earlier != (earlier := leaders()) and not stop.expired:
        for _, fitted in earlier:
            for formula in _neighbours(fitted):
                judge(formula)
    starts = [fitted.typical for _, fitted in best.values()]
    return Shortlist(leaders()[0][0] if best else math.inf, panel.whole.noise, starts)


def shortlist(
    findings: Sequence[Findings],
    rows: Measurements,
    codes: Indices | None,
    params: SymbolicParams,
    stop: StopToken,
) -> Shortlist:
    """Return the shortlist on the training rows, under the best of the noises that runs chose."""
    formulas = [*dict.fromkeys(formula for own in findings for formula in own.formulas)]
    lists = []
    for noise in dict.fromkeys(own.noise for own in findings):
        if codes is None:
            # Without logarithms, the coefficient of a real power may be snapped too.
            sample = FittingRows(rows, noise, has_logarithms=False)
            lists.append(_for_all_rows(formulas, sample, params, stop))
        else:
            judges = [*rows_by_category(codes).values()][:_N_JUDGES]
            places = np.sort(np.concatenate([own[: SEARCH_ROWS // len(judges)] for own in judges]))
            panel = Panel(rows.take(places), noise, codes[places])
            lists.append(_by_category(formulas, panel, params, stop))
    return min(lists, key=lambda own: own.length + noise_cost(own.noise))
