"""The stepwise search: an archive of formulas, of which the best of each size are extended."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, count
from operator import attrgetter
from typing import NamedTuple

from ..._training.parallel.stopping import StopToken
from ..fitting.least_squares import Fit, FittingRows
from ..fitting.snapping import snapped
from ..fitting.uncertainty import Domain, has_alias
from ..formulas.algebra import TooLargeError, normalised
from ..formulas.compiling import whole_program
from ..formulas.formula import ONE, Formula, Number, Term, all_factors, n_free, n_parts, shape
from ..formulas.rewriting import shortest_form, with_tied_numbers
from ..params import Vocabulary
from .extension import Extender
from .lean import FEW_ROWS, Extension, curves
from .pieces import products, single_pieces
from .ratios import rational_regressions
from .regressions import growing_sums, power_law, sparse_regressions

# A formula that is too long is snapped as if the rows were this many times fewer, again and again.
_MORE_CAUTION, _MAX_CAUTION = 3, 100
# Formulas with this many more parts than the champion are left waiting, unless they beat it.
_MAX_MORE_PARTS = 2
_MAX_CURVE_INPUTS = 2
# On more rows, a fit cannot stray as far as an alias.
_ALIASED_ROWS = 1024
# The steps that go past the champion, and how much less readily they snap.
_N_PAST, _LESS_CAUTION = 2, 0.05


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


class FormulaSearch:
    """Keeps the ``best`` formula of each size, and for each number of parts a queue of others.

    The queues take turns, so that long formulas that are merely close cannot crowd out short ones.
    ``tried`` has every formula that could have been kept, by its shape.
    """

    def __init__(self, sample: FittingRows, vocabulary: Vocabulary, max_instructions: int) -> None:
        self.sample = sample
        self.vocabulary = vocabulary
        self._max_size = max_instructions
        self._queues: dict[int, list[_Waiting]] = defaultdict(list)
        self._order = count()
        self._losses = set[str]()
        self._extended = dict[str, float]()
        self._turn = 0
        self._domain = Domain(sample)
        self.tried: dict[str, Member] = {}
        mean = Fit(sample, (Term(Number(sample.mean, True)),))
        loss = mean.improve(sample.n_rows, 20)
        length = sample.description_length(mean.formula(), loss)
        self.best = {0: Member(length, loss, 0, mean.formula())}
        self.offer(mean, sample.n_rows, loss)

    @cached_property
    def extender(self) -> Extender:
        return Extender(self.sample, self.vocabulary)

    @property
    def champion(self) -> Member:
        return min(self.best.values(), key=lambda member: member.length)

    @property
    def is_exact(self) -> bool:
        return self.champion.loss <= self.sample.exact_loss

    def keep(self, fit: Fit, max_steps: int = 6) -> Member:
        """Fit a formula to all rows, and keep it if it is the best of its size."""
        loss = fit.improve(self.sample.n_rows, max_steps)
        formula = fit.formula()
        length = self.sample.description_length(formula, loss)
        member = Member(length, loss, self.vocabulary.size(formula), formula)
        if not (length < math.inf and member.size <= self._max_size):
            return member
        if not self.vocabulary.admits(formula):
            return member
        self.tried[shape(formula)] = member
        rival = self.best[member.size].length if member.size in self.best else math.inf
        if length < rival:
            whole_program(formula)  # raises if the registers are too few
            member = member._replace(length=length + self._domain.cost(formula))
            if member.length < rival:
                self.best[member.size] = member
        return member

    def adopt(self, formula: Formula) -> None:
        """Keep and queue a formula that was fitted under another noise."""
        with suppress(TooLargeError):
            member = self.keep(fit := Fit(self.sample, formula), 20)
            self.offer(fit, self.sample.n_rows, member.loss)

    def simplified(self, formula: Formula, n_rows: int) -> Member:
        """Snap a formula's numbers, harder if it is too long, and `keep` it."""
        sample = self.sample
        caution = 1.0
        has_power = self.vocabulary.has_power
        fit = snapped(formula, sample, n_rows, has_power)
        while self.vocabulary.size(fit.start) > self._max_size and caution < _MAX_CAUTION:
            caution *= _MORE_CAUTION
            fit = snapped(fit.formula(), sample, n_rows, has_power, caution)
        member = self.keep(fit)
        for tied in with_tied_numbers(member.formula):
            member = min(member, self.keep(Fit(sample, tied), 20), key=lambda own: own.length)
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
        if self.sample.n_rows <= _ALIASED_ROWS and has_alias(self.sample, fit.formula()):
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
            member = self.keep(fit := Fit(self.sample, normalised(formula)), 200)
            self.offer(fit, self.sample.n_rows, member.loss)
            self.simplified(member.formula, self.sample.n_rows)
            self.offer_with_scale(member.formula)

    def start_from_regressions(self, stop: StopToken) -> None:
        """Queue the formulas that linear regression finds, until one is exact."""
        sample = self.sample
        n_rows = min(FEW_ROWS, self.sample.n_rows)
        paired = self.extender.paired
        ratios = rational_regressions(sample, paired) if "div" in self.vocabulary.names else ()
        for formula in chain(power_law(sample), sparse_regressions(sample, paired), ratios):
            with suppress(TooLargeError):
                (fit := Fit(sample, formula)).improve(n_rows, 20)
                self.offer(fit, n_rows, fit.loss())
            if self.is_exact or stop.expired:
                return

    def start_from_sums(self, stop: StopToken) -> None:
        """Keep and queue sums of ever more inputs, and then of ever more monomials."""
        sample = self.sample
        vocabulary = self.vocabulary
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

    def start_from_curves(self, stop: StopToken) -> None:
        """Queue the `curves` in the inputs that the champion reads, if those are few."""
        bases = (base for base, _ in all_factors(self.champion.formula))
        inputs = sorted({base for base in bases if isinstance(base, int)}) or self.extender.paired
        if len(inputs) > _MAX_CURVE_INPUTS:
            return
        for fit, n_rows, loss in curves(self.sample, inputs, self.vocabulary):
            self.offer(fit, n_rows, loss)
            with suppress(TooLargeError):
                self.simplified(fit.formula(), n_rows)
            if self.is_exact or stop.expired:
                return

    def _extend(self, waiting: _Waiting) -> None:
        """Simplify a formula, and queue its extensions unless that was done before."""
        member = self.simplified(waiting.fit.formula(), waiting.n_rows)
        key = shape(member.formula)
        is_new = member.loss < 0.99 * self._extended.get(key, math.inf)
        has_rows = 2 * n_free(member.formula) < self.sample.n_rows
        if is_new and has_rows and member.size <= self._max_size and not self.is_exact:
            self._extended[key] = member.loss
            sample = self.sample
            n_all = self.sample.n_rows
            # An extension that cannot pay for even one number would be simplified away again.
            most = sample.misfit(member.loss, n_all) - sample.costs(n_all).number
            for fit, n_rows, loss in self.extender.extensions(member.formula):
                if sample.misfit(loss, n_all) < most:
                    self.offer(fit, n_rows, loss)

    @cached_property
    def _first_steps(self) -> Iterator[Extension]:
        return iter(sorted(self.extender.extensions(self.best[0].formula), key=attrgetter("loss")))

    def _take_two_steps(self) -> None:
        """Extend the next extension of the constant: two pieces may explain what neither does."""
        if first := next(self._first_steps, None):
            with suppress(TooLargeError):
                for fit, n_rows, loss in self.extender.extensions(normalised(first.fit.formula())):
                    if self.sample.description_length(fit.start, loss) < self.champion.length:
                        self.offer(fit, n_rows, loss)

    def go_past_champion(self) -> None:
        """Keep some longer formulas that fit a little better, for a user to choose from."""
        sample = self.sample
        parent = self.champion
        for _ in range(_N_PAST):
            with suppress(TooLargeError):
                best = sorted(self.extender.extensions(parent.formula), key=lambda own: own.loss)
                for fit, *_ in best[:_N_PAST]:
                    settings = sample, sample.n_rows, self.vocabulary.has_power, _LESS_CAUTION
                    member = self.keep(snapped(fit.formula(), *settings))
                    parent = min(parent, member, key=lambda own: own.loss)

    def advance(self, n_steps: int, stop: StopToken) -> None:
        """Extend the best waiting formula of each queue in turn, this many in all."""
        for _ in range(n_steps):
            length, *_, best = self.champion
            waiting = [
                parts
                for parts, queue in self._queues.items()
                if queue and (parts <= n_parts(best) + _MAX_MORE_PARTS or queue[0].length < length)
            ]
            if self.is_exact or stop.expired or (self.champion.size and not waiting):
                return
            if not waiting:
                self._take_two_steps()
                continue
            parts = min(waiting, key=lambda parts: (parts < self._turn, parts))
            self._turn = parts + 1
            with suppress(TooLargeError):
                self._extend(heapq.heappop(self._queues[parts]))
