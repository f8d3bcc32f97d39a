"""Choosing among the formulas of all runs, and fitting the numbers of those that stay."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from .._training.parallel.stopping import StopToken
from .._training.preprocessing.problem import Problem
from .._utils.decimals import significant
from .algebra import TooLargeError
from .fitting import Fit, FittingRows
from .formula import Formula
from .params import SymbolicParams
from .rows import Split, read_sample
from .search import Search
from .snapping import snapped

# The best formulas have their numbers freed and snapped once more, on all the training rows.
_N_POLISHED = 3
# Rounding to this many digits adds less than this share of the variance to the loss.
_MAX_DIGITS, _ROUNDING = 13, 1e-16


class Choice(NamedTuple):
    """A formula, and the loss on held-out rows that it had before it was fitted to them too."""

    formula: Formula
    loss: float


def refitted(formula: Formula, sample: FittingRows) -> Formula:
    """Return a formula fitted to rows without logarithms, with only the digits that matter."""
    fit = Fit(sample, formula)
    loss = fit.improve(sample.n_rows, 10, 1e-7)
    jacobian, _ = fit.linearised(sample.n_rows)
    errors = np.sqrt(loss / (jacobian**2).sum(axis=1))
    digits = np.nan_to_num(np.log10(np.abs(fit.values) / errors), nan=_MAX_DIGITS) + 2
    pairs = zip(fit.values.tolist(), digits.clip(3, _MAX_DIGITS).astype(int).tolist(), strict=True)
    rounded = fit.formula(np.array([significant(value, n) for value, n in pairs]))
    # An exponent that becomes whole is no longer a power of the absolute value.
    is_harmless = Fit(sample, rounded).loss() <= 1.1 * loss + _ROUNDING * sample.variance
    return rounded if is_harmless else fit.formula()


def _pareto(search: Search, held_out: FittingRows) -> Iterator[tuple[float, Choice]]:
    """Yield by size each formula that beats all smaller ones on the held-out rows.

    It comes after its description length on those and the training rows together.
    """
    training, least = search.sample, math.inf
    n_rows = training.n_rows + held_out.n_rows
    for _, member in sorted(search.best.items()):
        loss = min(Fit(held_out, member.formula).loss(), 1e300)
        if loss < least:
            least = loss
            mean = (member.loss * training.n_rows + loss * held_out.n_rows) / n_rows
            cost = training.costs(n_rows).of_formula(member.formula)
            yield training.misfit(mean, n_rows) + cost, Choice(member.formula, loss)


@np.errstate(all="ignore")
def chosen_front(
    formulas: Iterable[Formula],
    problem: Problem,
    split: Split,
    params: SymbolicParams,
    stop: StopToken,
) -> list[Choice]:
    """Return the best formula of each size, up to the one with the shortest description."""
    # Without logarithms, the coefficient of a real power may be snapped too.
    training = read_sample(problem, split.training, False)
    search = Search(training, vocabulary := params.vocabulary, params.max_instructions)
    for formula in dict.fromkeys(formulas):
        search.keep(Fit(training, formula))
    for member in sorted(search.best.values(), key=lambda own: own.length)[:_N_POLISHED]:
        if params.max_rounds and member.loss > training.exact_loss and not stop.expired:
            with suppress(TooLargeError):
                search.simplified(search.extender.relaxed(member.formula), training.n_rows)
    lengths, front = zip(*_pareto(search, read_sample(problem, split.held_out, False)), strict=True)
    both = read_sample(problem, np.union1d(split.training, split.held_out), False)
    *shorter, last = front[: np.argmin(lengths) + 1]
    with suppress(TooLargeError):
        final = snapped(last.formula, both, both.n_rows, vocabulary.has_power).formula()
        if search.admits(final) and vocabulary.size(final) == vocabulary.size(last.formula):
            last = last._replace(formula=final)
    pairs = ((refitted(choice.formula, both), choice) for choice in (*shorter, last))
    return [old._replace(formula=new) if search.admits(new) else old for new, old in pairs]
