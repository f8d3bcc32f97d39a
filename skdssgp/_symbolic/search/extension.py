"""Extending a formula by one piece, at the places where a score test promises most."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice, zip_longest

from ..fitting.least_squares import Fit, FittingRows
from ..formulas.formula import (
    FREE_ZERO,
    Factor,
    Formula,
    Number,
    Term,
    from_base,
    n_free,
    replaced,
    with_free_coefficients,
    with_one_factor_changed,
    with_one_more_number,
)
from ..formulas.vocabulary import Vocabulary
from ..inputs.rows import relevant_inputs
from .forms import lean_forms, relaxed_forms
from .pieces import MONOMIAL, all_pieces, parts_as_pieces
from .relaxing import Relaxer
from .score_test import CompiledPieces, Site, best_sites
from .trials import TRIAL_ROWS, Trial, trials
from .waves import Periodograms

# At most this many inputs are combined in pairs, or given an exponent all at once.
_MAX_PAIRED = 9
# An extension fits this many candidates on `TRIAL_ROWS`. On more rows it fits fewer.
_N_FITS = 28
_MIN_FITS = 6
_MAX_STEPS = 24
# A piece and its form bring about this many numbers.
_N_NEW_NUMBERS = 5
# Rows are enough to fit a piece on if it gains this much chi-square for each number of the formula.
_MIN_EVIDENCE = 4.0
# With fewer rows for each number, a fit with all its numbers free would only interpolate.
_ROWS_PER_NUMBER = 3
# On few rows, each term is tried with this many pieces of each family, in this many lean forms.
_N_LEAN_PIECES = 3
_N_LEAN_FITS = 150
# There, a piece that promises to explain everything makes up for this many nats of its cost.
_FULL_GAIN = 4.0


def _shifted(factor: Factor) -> Factor:
    """Return a power of an input as ``(x + 0) ** p``, and any other factor as it is."""
    if isinstance(factor.base, int) and factor.exponent.value != 1:
        return Factor((Term(FREE_ZERO), *from_base(factor.base)), factor.exponent)
    return factor


class Extender:
    """Finds the extensions of formulas. The ``paired`` inputs are the most relevant ones."""

    def __init__(self, sample: FittingRows, vocabulary: Vocabulary) -> None:
        self._sample = sample
        self._vocabulary = vocabulary
        self.paired = relevant_inputs(sample.inputs, sample.y, _MAX_PAIRED)
        self.relaxer = Relaxer(sample, vocabulary, self.paired)

    @cached_property
    def _common_pieces(self) -> CompiledPieces:
        pieces = all_pieces(self._sample, self.paired, self._vocabulary)
        return CompiledPieces(self._sample, pieces, self._vocabulary)

    @cached_property
    def _periodograms(self) -> Periodograms:
        return Periodograms(self._sample, self.paired)

    def _lean_children(self, parent: Formula, groups: list[CompiledPieces]) -> Iterator[Formula]:
        """Yield a formula with one piece more in a lean form, with exact or with real powers."""
        sample = self._sample
        sites = best_sites(Fit(sample, parent), groups, sample.n_rows, _N_LEAN_PIECES)
        costs = sample.costs(n_rows=1)
        # So few rows say little of which piece it is, so the plain ones come first.
        sites.sort(key=lambda site: costs.of_product(site.piece.factors) - site.gain * _FULL_GAIN)
        for term, piece, _ in sites:
            real_powers = tuple(
                Factor(base, Number(exponent.value, is_free=base in self.relaxer.dense_inputs))
                for base, exponent in piece.factors
            )
            for factors in dict.fromkeys([piece.factors, real_powers]):
                for form in lean_forms(term, factors, sample):
                    yield replaced(parent, term, form)

    def _lean_extensions(self, formula: Formula, groups: list[CompiledPieces]) -> Iterator[Trial]:
        """Yield fits with one piece or number more, and nothing else freed."""
        parent = with_free_coefficients(formula)
        with_piece = filter(self._vocabulary.allows, self._lean_children(parent, groups))
        children = chain(
            with_one_factor_changed(parent, _shifted),
            with_one_more_number(parent),
            islice(with_piece, _N_LEAN_FITS),
        )
        return trials(self._sample, children)

    def _relaxed_children(self, parent: Formula, sites: list[Site]) -> Iterator[Formula]:
        """Yield a relaxed formula with the piece of each site, in each of the relaxed forms."""
        # A monomial's exponents are all fitted, so it often gains far more than its test says.
        # Every other site is therefore a monomial's.
        monomials = [site for site in sites if site.piece.family == MONOMIAL]
        others = [site for site in sites if site.piece.family != MONOMIAL]
        for term, piece, _ in filter(None, chain(*zip_longest(others, monomials))):
            for form in relaxed_forms(term, piece, self._sample, self.relaxer, self._vocabulary):
                yield replaced(parent, term, form)

    def extensions(self, formula: Formula) -> Iterator[Trial]:
        """Yield fits of formulas that have a piece more, on as few rows as can show its gain."""
        sample = self._sample
        parent = self.relaxer.relaxed(formula)
        fit = Fit(sample, parent)
        pieces = list(parts_as_pieces(formula))
        if "cos" in self._vocabulary.names:
            pieces += self._periodograms.pieces(fit)
        groups = [self._common_pieces, CompiledPieces(sample, pieces, self._vocabulary)]
        n_numbers = n_free(parent) + _N_NEW_NUMBERS

        n_rows = min(TRIAL_ROWS, sample.n_rows)
        sites = best_sites(fit, groups, n_rows)
        while (
            sites and n_rows < sample.n_rows and sites[0].gain * n_rows <= _MIN_EVIDENCE * n_numbers
        ):
            n_rows = min(4 * n_rows, sample.n_rows)
            sites = best_sites(fit, groups, n_rows)
        if sample.n_rows <= TRIAL_ROWS:
            yield from self._lean_extensions(formula, groups)
            if sample.n_rows < _ROWS_PER_NUMBER * n_numbers:
                return

        n_fits = max(_N_FITS * TRIAL_ROWS // n_rows, _MIN_FITS)
        children = chain(
            [self.relaxer.all_dense(parent)],
            islice(with_one_factor_changed(parent, _shifted), n_fits // _MIN_FITS),
            islice(self._relaxed_children(parent, sites), n_fits),
        )
        yield from trials(sample, children, max_steps=_MAX_STEPS, n_rows=n_rows, tolerance=1e-3)
