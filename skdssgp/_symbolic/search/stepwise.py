"""The stepwise search: it keeps the best formula of each size, and extends others in turn."""

import heapq
import math
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from ..._training.parallel.stopping import StopToken
from ..fitting.domain import Domain, has_alias
from ..fitting.least_squares import Fit, FittingRows
from ..fitting.snapping import snapped
from ..formulas.algebra import normalised
from ..formulas.compiling import whole_program
from ..formulas.formula import (
    Formula,
    Term,
    TooLargeError,
    all_factors,
    free,
    from_factors,
    n_free,
    n_terms,
    shape,
)
from ..formulas.rewriting import shortest_form, with_tied_numbers
from ..formulas.vocabulary import Vocabulary
from .curves import curves
from .extension import Extender
from .pieces import pair_pieces, single_pieces
from .ratios import rational_regressions
from .regressions import growing_sums, power_laws, sparse_regressions, with_line
from .trials import Trial, trials

# A formula that is too long is snapped as if the rows were ever fewer, by these factors.
_CAUTIONS = 3, 9, 27, 81, 243
# Formulas with over this many more terms than the champion are left waiting, unless they beat it.
_MAX_MORE_TERMS = 2
# Curves are looked for in at most this many inputs.
_MAX_CURVE_INPUTS = 2
# On more rows, a fit cannot stray as far as an alias.
_ALIASED_ROWS = 1024
# The search goes this many steps past the champion, and snaps less readily there.
_N_STEPS_PAST = 2
_CAUTION_PAST = 0.05
# The steps of a fit that starts near its optimum, some way off, and possibly far off.
_FEW_STEPS = 6
_SOME_STEPS = 20
_MANY_STEPS = 200


class ScoredFormula(NamedTuple):
    """A formula with its description ``length``, its ``loss``, and its ``size`` in instructions."""

    length: float
    loss: float
    size: int
    formula: Formula


class _Waiting(NamedTuple):
    """A trial that is yet to be simplified and extended. Its ``arrival`` breaks ties."""

    length: float
    arrival: int
    trial: Trial


def _shortest(*formulas: ScoredFormula) -> ScoredFormula:
    return min(formulas, key=attrgetter("length"))


class FormulaSearch:
    """Keeps the best formula ``by_size``, and for each number of terms a queue of others.

    The queues take turns, so that long formulas that are merely close cannot crowd out short ones.
    ``tried`` has every formula that could have been kept, by its shape.
    """

    def __init__(self, sample: FittingRows, vocabulary: Vocabulary, max_instructions: int) -> None:
        self.sample = sample
        self.vocabulary = vocabulary
        self._max_size = max_instructions
        self._domain = Domain(sample)
        self._queues: dict[int, list[_Waiting]] = defaultdict(list)
        self._turn = 0
        self._queued_losses = set[str]()
        # The loss that each shape had when it was last extended.
        self._extended = dict[str, float]()
        self.tried: dict[str, ScoredFormula] = {}
        mean = Fit(sample, (Term(free(sample.mean)),))
        self.by_size = {0: self._scored(mean, _SOME_STEPS)}
        self._queue(Trial(mean, sample.n_rows, self.champion.loss))

    @cached_property
    def extender(self) -> Extender:
        return Extender(self.sample, self.vocabulary)

    @property
    def champion(self) -> ScoredFormula:
        """The formula with the shortest description."""
        return _shortest(*self.by_size.values())

    @property
    def is_exact(self) -> bool:
        return self.champion.loss <= self.sample.exact_loss

    def is_done(self, stop: StopToken) -> bool:
        """Return whether a formula is exact, or the time is up."""
        return self.is_exact or stop.expired

    def _scored(self, fit: Fit, max_steps: int) -> ScoredFormula:
        loss = fit.improve(max_steps)
        formula = fit.formula()
        length = self.sample.description_length(formula, loss)
        return ScoredFormula(length, loss, self.vocabulary.size(formula), formula)

    def keep(self, fit: Fit, max_steps: int = _FEW_STEPS) -> ScoredFormula:
        """Fit a formula to all rows, and keep it if it is the best of its size."""
        scored = self._scored(fit, max_steps)
        length, _, size, formula = scored
        if length < math.inf and size <= self._max_size and self.vocabulary.can_be_model(formula):
            self.tried[shape(formula)] = scored
            to_beat = self.by_size[size].length if size in self.by_size else math.inf
            if length < to_beat:
                whole_program(formula)  # This raises an error if the registers are too few.
                scored = scored._replace(length=length + self._domain.cost(formula))
                if scored.length < to_beat:
                    self.by_size[size] = scored
        return scored

    def _snapped(self, formula: Formula, n_rows: int, caution: float = 1.0) -> Fit:
        has_power = self.vocabulary.has_power
        return snapped(formula, self.sample, n_rows, has_power=has_power, caution=caution)

    def simplify(self, formula: Formula, n_rows: int) -> ScoredFormula:
        """Snap a formula's numbers, harder if it is too long, then rewrite it, and `keep` it."""
        sample = self.sample
        fit = self._snapped(formula, n_rows)
        for caution in _CAUTIONS:
            if self.vocabulary.size(fit.start) <= self._max_size:
                break
            fit = self._snapped(fit.formula(), n_rows, caution)
        scored = self.keep(fit)
        for tied in with_tied_numbers(scored.formula):
            scored = _shortest(scored, self.keep(Fit(sample, tied), _SOME_STEPS))
        if scored.length <= self.champion.length:
            rewritten = shortest_form(scored.formula, sample.costs())
            if rewritten != scored.formula:
                scored = _shortest(scored, self.keep(self._snapped(rewritten, sample.n_rows)))
        return scored

    def _queue(self, trial: Trial) -> None:
        """Queue a trial, unless another has reached the same loss. An exact one need not wait."""
        fit, n_rows, loss = trial
        key = f"{loss:.4g}"
        if not math.isfinite(loss) or key in self._queued_losses:
            return
        if self.sample.n_rows <= _ALIASED_ROWS and has_alias(self.sample, fit.formula()):
            return
        self._queued_losses.add(key)
        length = self.sample.description_length(fit.start, loss)
        waiting = _Waiting(length, len(self._queued_losses), trial)
        heapq.heappush(self._queues[n_terms(fit.start)], waiting)
        if loss <= self.sample.exact_loss:
            with suppress(TooLargeError):
                self.simplify(fit.formula(), n_rows)

    def _keep_and_queue(self, formula: Formula, max_steps: int) -> ScoredFormula:
        fit = Fit(self.sample, formula)
        scored = self.keep(fit, max_steps)
        self._queue(Trial(fit, self.sample.n_rows, scored.loss))
        return scored

    def adopt(self, formula: Formula) -> None:
        """Keep and queue a formula that was fitted under another noise."""
        with suppress(TooLargeError):
            self._keep_and_queue(formula, _SOME_STEPS)

    def queue_with_line(self, formula: Formula) -> None:
        """Queue a formula with the weight and the intercept that suit it."""
        line = with_line(self.sample, formula)
        for trial in trials(self.sample, [line], max_steps=10, n_rows=self.sample.n_rows):
            self._queue(trial)

    def start_from(self, formula: Formula) -> None:
        """Keep and queue a given formula, with its numbers refitted."""
        with suppress(TooLargeError):
            fitted = self._keep_and_queue(normalised(formula), _MANY_STEPS).formula
            self.simplify(fitted, self.sample.n_rows)
            self.queue_with_line(fitted)

    def start_from_regressions(self, stop: StopToken) -> None:
        """Queue the formulas that linear regression finds, until one is exact."""
        sample = self.sample
        paired = self.extender.paired
        ratios = rational_regressions(sample, paired) if "div" in self.vocabulary.names else ()
        formulas = chain(power_laws(sample), sparse_regressions(sample, paired), ratios)
        for trial in trials(sample, formulas, _SOME_STEPS):
            self._queue(trial)
            if self.is_done(stop):
                return

    def start_from_sums(self, stop: StopToken) -> None:
        """Keep and queue sums of ever more inputs, and then of ever more monomials."""
        pieces = chain(single_pieces(self.sample), pair_pieces(self.sample, self.extender.paired))
        terms = filter(self.vocabulary.allows, (from_factors(piece.factors) for piece in pieces))
        monomials = {term: self.vocabulary.size(term) for term in terms}
        inputs = {term: size for term, size in monomials.items() if size == 1}
        for sizes in inputs, monomials:
            for formula in growing_sums(self.sample, sizes):
                scored = self._keep_and_queue(formula, _FEW_STEPS)
                max_size = self.champion.size if self.is_exact else self._max_size
                if scored.size >= max_size or stop.expired:
                    break

    def start_from_curves(self, stop: StopToken) -> None:
        """Queue the `curves` in the inputs that the champion reads, if those are few."""
        read = {base for base, _ in all_factors(self.champion.formula) if isinstance(base, int)}
        inputs = sorted(read) or self.extender.paired
        if len(inputs) > _MAX_CURVE_INPUTS:
            return
        for trial in curves(self.sample, inputs, self.vocabulary):
            self._queue(trial)
            with suppress(TooLargeError):
                self.simplify(trial.fit.formula(), trial.n_rows)
            if self.is_done(stop):
                return

    def _extend(self, trial: Trial) -> None:
        """Simplify a formula, and queue its extensions unless that was done before."""
        sample = self.sample
        _, loss, size, formula = self.simplify(trial.fit.formula(), trial.n_rows)
        is_new = loss < 0.99 * self._extended.get(shape(formula), math.inf)
        has_rows = 2 * n_free(formula) < sample.n_rows
        if is_new and has_rows and size <= self._max_size and not self.is_exact:
            self._extended[shape(formula)] = loss
            # An extension that cannot pay for even one number would be simplified away again.
            max_misfit = sample.misfit(loss) - sample.costs().number
            for extension in self.extender.extensions(formula):
                if sample.misfit(extension.loss) < max_misfit:
                    self._queue(extension)

    def advance(self, n_steps: int, stop: StopToken) -> None:
        """Extend the best waiting formula of each queue in turn, this many in all."""
        for _ in range(n_steps):
            champion = self.champion
            max_terms = n_terms(champion.formula) + _MAX_MORE_TERMS
            ready = [
                count
                for count, queue in self._queues.items()
                if queue and (count <= max_terms or queue[0].length < champion.length)
            ]
            if not ready or self.is_done(stop):
                return
            count = min((count for count in ready if count >= self._turn), default=min(ready))
            self._turn = count + 1
            with suppress(TooLargeError):
                self._extend(heapq.heappop(self._queues[count]).trial)

    def go_past_champion(self) -> None:
        """Keep some longer formulas that fit a little better, for a user to choose from."""
        parent = self.champion
        for _ in range(_N_STEPS_PAST):
            with suppress(TooLargeError):
                extensions = sorted(
                    self.extender.extensions(parent.formula), key=attrgetter("loss")
                )
                for trial in extensions[:_N_STEPS_PAST]:
                    fit = self._snapped(trial.fit.formula(), self.sample.n_rows, _CAUTION_PAST)
                    parent = min(parent, self.keep(fit), key=attrgetter("loss"))
