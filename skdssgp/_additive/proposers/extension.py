"""The candidate terms of one round: a beam search that extends terms by their best factor."""

import math
from collections.abc import Collection, Sequence
from itertools import compress, islice

import numpy as np

from ..._glm.penalty import Penalty
from ..._glm.sampling import sample_proportionally
from ..._glm.solver import StepwiseGLM
from ..._kernels.bins import find_bins
from ..._kernels.children import N_NEW, pick_children
from ..._kernels.extension import (
    BLOCK_ROWS,
    GROUP_SIZE,
    N_FAMILIES,
    Binned,
    Subset,
    best_extensions,
)
from ..._kernels.factors import MAX_BINS, MAX_LENGTH, NO_FACTOR
from ..._kernels.lanes import NARROW, WIDTH
from ..._training.working_set import difficulty
from ..._utils.floats import TINY
from ..._utils.memory import aligned_zeros
from ..._utils.typing import Floats32, Indices
from ..constraints.rules import TermRules
from ..terms import CONSTANT, Term, as_array, factors_of, from_array, term_of
from ..variables import VariableSet

# The share of the variables that a round searches. As in a random forest, this makes the members
# of the ensemble differ more, and so their mean better.
_VARIABLE_SHARE = 0.3
_MIN_VARIABLES = 8

_LENGTHS = np.arange(MAX_LENGTH + 1.0)

# A term, and the output whose gradient it is extended on.
Parent = tuple[Term, int]


class TermExtender:
    """Bins the variables on a working set once, and finds extensions from histograms."""

    def __init__(self, values: Floats32, variables: VariableSet, rules: TermRules) -> None:
        self.values = values
        self.variables = variables
        self.rules = rules
        self.n_evaluated = 0
        self._binned = _binned(values, variables, rules)
        self._searchable = np.flatnonzero(variables.kinds.any(axis=1))
        self._undrawn = np.empty(0, np.int64)
        n_bins = int(np.sort(variables.n_cuts + 1)[-GROUP_SIZE:].sum()) + MAX_BINS
        self._scratch = (
            aligned_zeros(BLOCK_ROWS * WIDTH, np.float32),
            aligned_zeros(n_bins * WIDTH, np.float32),
        )

    def propose(
        self,
        glm: StepwiseGLM,
        n_wanted: int,
        subset_size: int,
        rng: np.random.Generator,
        search_all: bool,
    ) -> list[Term]:
        """Return new terms, from two steps of beam search on rows drawn by difficulty.

        They are the ``n_wanted`` best, and some of the model's own terms less one factor.
        """
        if not len(self._searchable):
            return []
        subset = _subset(glm, subset_size, rng)
        searched = self._searchable if search_all else self._searchable[self._draw(rng)]
        # A parent is extended for one output, so several outputs need more parents.
        width = NARROW * min(math.isqrt(len(glm.scores)), 2)
        parents, shortened = self._parents(glm, 2 * width, subset.hessians.sum(axis=1), rng)
        known = set(glm.terms)
        found = self.extend(parents, searched, known, subset, glm.penalty)
        are_short = self.variables.lengths([term for term, _ in found]) < MAX_LENGTH
        if parents := list(islice(compress(found, are_short), width)):
            found |= self.extend(parents, searched, known, subset, glm.penalty)
        best = dict.fromkeys(term for term, _ in sorted(found, key=found.__getitem__, reverse=True))
        new = [term for term in best if term not in known][:n_wanted]
        return [*dict.fromkeys([*new, *(term for term in shortened if term not in known)])]

    def _draw(self, rng: np.random.Generator) -> Indices:
        """Return the variables of one round: a random share of them."""
        n = len(self._searchable)
        size = min(max(math.ceil(_VARIABLE_SHARE * n), _MIN_VARIABLES), n)
        if len(self._undrawn) < size:  # so that each is drawn before any is drawn twice
            rest = np.delete(np.arange(n), self._undrawn)
            self._undrawn = np.append(self._undrawn, rng.permutation(rest))
        drawn = self._undrawn[:size]
        self._undrawn = self._undrawn[size:]
        return drawn

    def _parents(
        self, glm: StepwiseGLM, n_parents: int, noise: Floats32, rng: np.random.Generator
    ) -> tuple[list[Parent], list[Term]]:
        """Return the first step's parents, and those of them that are terms less one factor."""
        terms = glm.terms
        n_outputs = len(noise)
        roots = [(CONSTANT, k) for k in rng.permutation(n_outputs)[: n_parents // 2].tolist()]
        order = rng.permutation(len(terms))
        outputs = [0] * len(terms)
        if n_outputs > 1:
            # A term is extended for an output that it matters to, and that is still uncertain.
            stakes = np.abs(glm.weights[:, 1:]) * np.sqrt(noise)[:, None]
            outputs = (stakes * rng.exponential(size=stakes.shape)).argmax(axis=0).tolist()
        sizes = glm.sizes[order]
        shortened = list[Parent]()
        chances = rng.random(math.ceil((n_parents - len(roots)) / 3)).tolist()
        for t in order[sizes > 1][::-1].tolist():
            if len(shortened) == len(chances):
                break
            if len(factors := factors_of(terms[t])) > 1:
                del factors[int(chances[len(shortened)] * len(factors))]
                if self.rules.sign(shorter := term_of(*factors)) is not None:
                    shortened.append((shorter, outputs[t]))
        extensible = order[(sizes > 0) & (sizes < MAX_LENGTH)][:n_parents].tolist()
        whole = [(terms[t], outputs[t]) for t in extensible]
        parents = list(dict.fromkeys([*roots, *shortened, *whole]))[:n_parents]
        return parents, [term for term, _ in shortened]

    def extend(
        self,
        parents: Sequence[Parent],
        searched: Indices,
        in_model: Collection[Term],
        subset: Subset,
        penalty: Penalty,
    ) -> dict[Parent, float]:
        """Return the children from the best down, with their gains over their costs.

        Each parent offers its best gate, hinge and product. The constant, which starts new terms,
        offers those on several variables.
        """
        variables = self.variables
        terms, outputs = zip(*parents, strict=True)
        gains = self._histogram_gains(parents, searched, in_model, subset, penalty.ridge)
        most = N_FAMILIES * (len(terms) + N_NEW * terms.count(CONSTANT))
        children = np.full((most, MAX_LENGTH), NO_FACTOR, np.int32)
        origins = np.empty(most, np.int64)
        values = np.empty(most)
        n_children = pick_children(
            gains,
            searched,
            variables.sizes,
            as_array(terms),
            variables.lengths(terms),
            variables.may_follow,
            self.rules.may_interact(terms),
            penalty.costs(_LENGTHS),
            children,
            origins,
            values,
        )
        best = (-values[:n_children]).argsort(kind="stable")
        found = from_array(children[best])
        pairs = zip(found, map(outputs.__getitem__, origins[best].tolist()), strict=True)
        valued = zip(pairs, values[best].tolist(), strict=True)
        return dict(compress(valued, self.rules.allowed(found)))

    def _histogram_gains(
        self,
        parents: Sequence[Parent],
        searched: Indices,
        in_model: Collection[Term],
        subset: Subset,
        ridge: float,
    ) -> Floats32:
        """Return the results of `best_extensions`."""
        # The kernel takes whole panels of parents, so the first one fills the last panel.
        padding = [parents[0]] * (-len(parents) % NARROW)
        terms, outputs = zip(*parents, *padding, strict=True)
        lanes = np.array(outputs)
        n_panels = len(terms) // NARROW
        totals = np.empty((6, len(terms)), np.float32)
        totals[0] = 1 / (subset.hessians.sum(axis=1)[lanes] + TINY)
        totals[3] = [term in in_model for term in terms]
        totals[4] = ridge
        totals[5] = self.rules.signs(terms)
        results = np.empty((n_panels, len(searched), 2 * N_FAMILIES * NARROW), np.float32)
        best_extensions(
            self._binned,
            searched,
            subset,
            self.variables.outputs(self.values, terms).computed().reshape(n_panels, NARROW, -1),
            lanes.reshape(n_panels, NARROW),
            totals.reshape(-1, n_panels, NARROW).swapaxes(0, 1).reshape(n_panels, -1),
            *self._scratch,
            results,
        )
        self.n_evaluated += len(parents) * len(subset.rows)
        return results


def _binned(values: Floats32, variables: VariableSet, rules: TermRules) -> Binned:
    cuts = variables.cuts
    bins = np.empty(values.shape, np.uint8)
    counts, sums = np.zeros((2, len(values), MAX_BINS))
    find_bins(values, cuts, cuts[:, NARROW - 1 :: NARROW].copy(), bins, counts, sums)
    # The level of an empty bin is only ever multiplied by zero.
    levels = (sums / np.maximum(counts, 1)).astype(np.float32)
    return Binned(
        bins=bins,
        levels=levels,
        cuts=cuts,
        n_cuts=variables.n_cuts,
        kinds=variables.kinds,
        directions=rules.directions(),
    )


def _subset(glm: StepwiseGLM, size: int, rng: np.random.Generator) -> Subset:
    """Return rows drawn by difficulty, with derivatives that stand for all and are centred."""
    gradients, hessians = glm.derivatives()
    rows = np.arange(len(glm.rows))
    if size < len(rows):
        sizes = difficulty(glm.rows, glm.scores) * glm.rows.weights
        rows, chances = sample_proportionally(sizes, size, rng)
        factors = (1 / chances).astype(np.float32)
        gradients = gradients.take(rows, axis=1) * factors
        hessians = hessians.take(rows, axis=1) * factors
    totals = hessians.sum(axis=1, keepdims=True) + np.float32(TINY)
    shifts = gradients.sum(axis=1, keepdims=True) / totals
    return Subset(rows, gradients - hessians * shifts, hessians)
