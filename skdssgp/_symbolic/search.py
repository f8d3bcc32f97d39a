"""The stepwise search: an archive of formulas, of which the best of each size are extended."""

import heapq
import math
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from itertools import chain, count
from typing import NamedTuple

from .._formula.terms.parsing import MAX_NUMBER
from .._model.operators import MAX_EXPONENT
from .._training.parallel.stopping import StopToken
from .algebra import TooLargeError, constant
from .compiling import whole_program
from .extension import FEW_ROWS, Extender
from .first_members import growing_sums, power_law, sparse_regressions
from .fitting import Fit, FittingRows
from .formula import ONE, Formula, Term, all_factors, all_terms, n_parts, shape
from .params import Vocabulary
from .pieces import products, single_pieces
from .rewriting import shortest_form
from .snapping import snapped

# A formula that is too long is snapped as if the rows were this many times fewer, again and again.
_MORE_CAUTION, _MAX_CAUTION = 3, 100
# Formulas with this many more parts than the champion are left waiting, unless they beat it.
_MAX_MORE_PARTS = 2


class Member(NamedTuple):
    """A formula with its description ``length``, its ``loss``, and its ``size`` in instructions."""

    length: float
    loss: float
    size: int
    formula: Formula


class _Waiting(NamedTuple):
    """A formula that was fitted to ``n_rows``, and is yet to be simplified and extended."""

    length: float
    order: int
    fit: Fit
    n_rows: int


class Search:
    """Keeps the ``best`` formula of each size, and for each number of parts a queue of others.

    The queues take turns, so that long formulas that are merely close cannot crowd out short ones.
    """

    def __init__(self, sample: FittingRows, vocabulary: Vocabulary, max_instructions: int) -> None:
        self.sample, self.vocabulary, self._max_size = sample, vocabulary, max_instructions
        self._queues: dict[int, list[_Waiting]] = defaultdict(list)
        self._order, self._losses, self._extended = count(), set[str](), dict[str, float]()
        self._turn = 0
        mean = constant(sample.mean)
        length = sample.description_length(mean, sample.variance)
        self.best = {0: Member(length, sample.variance, 0, mean)}
        self.offer(Fit(sample, mean), sample.n_rows, sample.variance)

    @cached_property
    def extender(self) -> Extender:
        return Extender(self.sample, self.vocabulary)

    @property
    def champion(self) -> Member:
        return min(self.best.values(), key=lambda member: member.length)

    @property
    def is_exact(self) -> bool:
        return self.champion.loss <= self.sample.exact_loss

    def admits(self, formula: Formula) -> bool:
        """Return whether a formula has only allowed functions, and numbers that a text may have."""
        return (
            all(abs(term.coefficient.value) < MAX_NUMBER for term in all_terms(formula))
            and all(abs(factor.exponent.value) <= MAX_EXPONENT for factor in all_factors(formula))
            and self.vocabulary.allows(formula)
        )

    def keep(self, fit: Fit, max_steps: int = 6) -> Member:
        """Fit a formula to all rows, and keep it if it is the best of its size."""
        loss = fit.improve(self.sample.n_rows, max_steps)
        formula = fit.formula()
        length = self.sample.description_length(formula, loss)
        member = Member(length, loss, self.vocabulary.size(formula), formula)
        rival = self.best.get(member.size)
        is_better = length < (rival.length if rival else math.inf)
        if is_better and member.size <= self._max_size and self.admits(formula):
            whole_program(formula)  # raises if the registers are too few
            self.best[member.size] = member
        return member

    def simplified(self, formula: Formula, n_rows: int) -> Member:
        """Snap a formula's numbers, harder if it is too long, and `keep` it."""
        sample, caution, has_power = self.sample, 1.0, self.vocabulary.has_power
        fit = snapped(formula, sample, n_rows, has_power)
        while self.vocabulary.size(fit.start) > self._max_size and caution < _MAX_CAUTION:
            caution *= _MORE_CAUTION
            fit = snapped(fit.formula(), sample, n_rows, has_power, caution)
        member = self.keep(fit)
        if member.length <= self.champion.length:
            shorter = shortest_form(member.formula, sample.costs(sample.n_rows))
            if shorter != member.formula:
                rewritten = self.keep(snapped(shorter, sample, sample.n_rows, has_power))
                return min(member, rewritten, key=lambda own: own.length)
        return member

    def offer(self, fit: Fit, n_rows: int, loss: float) -> None:
        """Queue a fit to the first rows, unless another has reached the same ``loss`` on all."""
        if not math.isfinite(loss) or (key := f"{loss:.4g}") in self._losses:
            return
        self._losses.add(key)
        waiting = _Waiting(
            self.sample.description_length(fit.start, loss), next(self._order), fit, n_rows
        )
        heapq.heappush(self._queues[n_parts(fit.start)], waiting)
        if loss <= self.sample.exact_loss:
            with suppress(TooLargeError):
                self.simplified(fit.formula(), n_rows)

    def offer_with_scale(self, formula: Formula) -> None:
        """Queue a formula with the weight and the intercept that suit it."""
        fit = Fit(self.sample, self.sample.with_line(formula))
        fit.improve(self.sample.n_rows, 10)
        self.offer(fit, self.sample.n_rows, fit.loss())

    def start_from(self, formula: Formula) -> None:
        """Keep a formula with its numbers refitted, and queue it."""
        with suppress(TooLargeError):
            member = self.keep(fit := Fit(self.sample, formula), 200)
            self.offer(fit, self.sample.n_rows, member.loss)
            self.simplified(member.formula, self.sample.n_rows)
            self.offer_with_scale(member.formula)

    def start_from_regressions(self, stop: StopToken) -> None:
        """Queue the formulas that linear regression finds, until one is exact."""
        sample, n_rows = self.sample, min(FEW_ROWS, self.sample.n_rows)
        for formula in chain(power_law(sample), sparse_regressions(sample, self.extender.paired)):
            with suppress(TooLargeError):
                (fit := Fit(sample, formula)).improve(n_rows, 20)
                self.offer(fit, n_rows, fit.loss())
            if self.is_exact or stop.expired:
                return

    def start_from_sums(self, stop: StopToken) -> None:
        """Keep and queue sums of ever more inputs, and then of ever more monomials."""
        sample, vocabulary = self.sample, self.vocabulary
        pieces = chain(single_pieces(sample), products(sample, self.extender.paired))
        terms = [Term(ONE, piece.factors) for piece in pieces]
        sizes = {term: vocabulary.size((term,)) for term in terms if vocabulary.allows((term,))}
        for offered in {term: 1 for term, size in sizes.items() if size == 1}, sizes:
            for formula in growing_sums(sample, offered):
                member = self.keep(fit := Fit(sample, formula))
                self.offer(fit, sample.n_rows, member.loss)
                limit = self.champion.size if self.is_exact else self._max_size
                if member.size >= limit or stop.expired:
                    break

    def _extend(self, waiting: _Waiting) -> None:
        """Simplify a formula, and queue its extensions unless that was done before."""
        member = self.simplified(waiting.fit.formula(), waiting.n_rows)
        key = shape(member.formula)
        is_new = member.loss < 0.99 * self._extended.get(key, math.inf)
        if is_new and member.size <= self._max_size and not self.is_exact:
            self._extended[key] = member.loss
            sample, n_all = self.sample, self.sample.n_rows
            # An extension that cannot pay for even one number would be simplified away again.
            most = sample.misfit(member.loss, n_all) - sample.costs(n_all).number
            for fit, n_rows, loss in self.extender.extensions(member.formula):
                if sample.misfit(loss, n_all) < most:
                    self.offer(fit, n_rows, loss)

    def advance(self, n_steps: int, stop: StopToken) -> None:
        """Extend the best waiting formula of each queue in turn, this many in all."""
        for _ in range(n_steps):
            length, *_, best = self.champion
            waiting = [
                parts
                for parts, queue in self._queues.items()
                if queue and (parts <= n_parts(best) + _MAX_MORE_PARTS or queue[0].length < length)
            ]
            if self.is_exact or stop.expired or not waiting:
                return
            parts = min(waiting, key=lambda parts: (parts < self._turn, parts))
            self._turn = parts + 1
            with suppress(TooLargeError):
                self._extend(heapq.heappop(self._queues[parts]))
