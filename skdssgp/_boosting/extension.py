"""The candidate terms of one round: a beam search that extends terms by their best factor."""

import math
from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np

from .._glm.penalty import Penalty
from .._glm.solver import StepwiseGLM
from .._kernels.extension import BLOCK_ROWS, GROUP_SIZE, best_extensions
from .._kernels.factors import GATE_UNDER, KIND_SHIFT, MAX_BINS, VARIABLE_SHIFT, find_bins
from .._kernels.lanes import NARROW, WIDTH
from .._prediction.packing import aligned_zeros
from .._training.working_set import difficulty
from .._utils.floats import HUGE, TINY
from .._utils.sampling import sample_proportionally
from .._utils.typing import Floats32, Indices
from .rules import TermRules
from .variables import Term, VariableSet, kind_of_factor

# The instructions of a term.
_MAX_LENGTH = 9
# The candidates of a round, each of which adds a row to the Hessian. Of those that start a new
# term, each family of factors offers the best on this many variables.
_N_OFFERED, _N_NEW = 48, 10
# The share of the variables that a round searches, and the least number. As in a random forest,
# this makes the sums differ more, and so their mean better.
_VARIABLE_SHARE, _MIN_VARIABLES = 0.3, 8

# A term, and the output whose gradient it is extended on.
Parent = tuple[Term, int]


def _child(parent: Term, factor: int) -> Term:
    """Return the parent times a factor. A gate replaces one on the same side of its variable."""
    is_gate = kind_of_factor(factor) <= GATE_UNDER
    kept = [f for f in parent if not is_gate or f >> KIND_SHIFT != factor >> KIND_SHIFT]
    return tuple(sorted([*kept, factor]))


class TermExtender:
    """Bins the variables on a working set once, and finds extensions from histograms."""

    def __init__(self, values: Floats32, variables: VariableSet, rules: TermRules) -> None:
        self.values, self.variables, self.rules, self.n_evaluated = values, variables, rules, 0
        self._bins = np.empty(self.values.shape, np.uint8)
        self._levels = np.empty_like(variables.cuts)
        scratch = np.empty(WIDTH + MAX_BINS, np.float32)
        find_bins(self.values, variables.cuts, variables.n_cuts, self._bins, self._levels, scratch)
        self._searchable = np.flatnonzero(variables.kinds.any(axis=1))
        self._undrawn = np.empty(0, np.int64)
        self._row_sums = aligned_zeros(BLOCK_ROWS * WIDTH, np.float32)
        n_bins = int(np.sort(variables.n_cuts + 1)[-GROUP_SIZE:].sum())
        self._sums = aligned_zeros(n_bins * WIDTH, np.float32)

    def propose(
        self, glm: StepwiseGLM, subset_size: int, rng: np.random.Generator, search_all: bool
    ) -> list[Term]:
        """Return new terms, from two steps of beam search on rows drawn by difficulty."""
        if not len(self._searchable):
            return []
        gradients, hessians = glm.derivatives()
        sizes = difficulty(glm.rows, glm.scores) * glm.rows.weights
        rows, chances = sample_proportionally(sizes, subset_size, rng)
        if len(rows) < gradients.shape[1]:
            factors = (1 / chances).astype(np.float32)
            gradients, hessians = (d.take(rows, axis=1) * factors for d in (gradients, hessians))
        totals = hessians.sum(axis=1, keepdims=True) + np.float32(TINY)
        gradients = gradients - hessians * (gradients.sum(axis=1, keepdims=True) / totals)
        searched = self._searchable if search_all else self._searchable[self._draw(rng)]
        parents, shortened = self._parents(glm, hessians.sum(axis=1), rng)
        known, found = set(glm.terms), dict[Parent, float]()
        n_classes_apart = math.isqrt(len(gradients))
        for _ in range(2):
            children = self.extend(parents, searched, known, rows, gradients, hessians, glm.penalty)
            found |= children
            short = (p for p in children if self.variables.length(p[0]) < _MAX_LENGTH)
            if not (parents := list(islice(short, NARROW * n_classes_apart))):
                break
        best = dict.fromkeys(term for term, _ in sorted(found, key=found.__getitem__, reverse=True))
        new = [term for term in best if term not in known][: _N_OFFERED * n_classes_apart]
        return [*dict.fromkeys([*new, *(term for term in shortened if term not in known)])]

    def _draw(self, rng: np.random.Generator) -> Indices:
        """Return the variables of one round: a random share, which makes the sums differ more."""
        n = len(self._searchable)
        size = min(max(math.ceil(_VARIABLE_SHARE * n), _MIN_VARIABLES), n)
        if len(self._undrawn) < size:  # so that each is drawn before any is drawn twice
            rest = np.delete(np.arange(n), self._undrawn)
            self._undrawn = np.append(self._undrawn, rng.permutation(rest))
        drawn, self._undrawn = np.split(self._undrawn, [size])
        return drawn

    def _parents(
        self, glm: StepwiseGLM, noise: Floats32, rng: np.random.Generator
    ) -> tuple[list[Parent], list[Term]]:
        """Return the first step's parents, and those of them that are terms less one factor."""
        n_outputs = len(glm.weights)
        n_parents = 2 * NARROW * math.isqrt(n_outputs)
        roots = [((), k) for k in rng.permutation(n_outputs)[: n_parents // 2].tolist()]
        order = rng.permutation(len(glm.terms)).tolist()
        # A term is extended for an output that it matters to, and that is still uncertain.
        stakes = np.abs(glm.weights[:, 1:]) * np.sqrt(noise)[:, None]
        outputs = (stakes * rng.exponential(size=stakes.shape)).argmax(axis=0).tolist()
        room, shortened = n_parents - len(roots), list[Parent]()
        for t, chance in zip(order[::-1], rng.random(len(order)).tolist(), strict=True):
            if len(term := glm.terms[t]) > 1 and len(shortened) < room / 3:
                place = int(chance * len(term))
                if self.rules.sign(shorter := term[:place] + term[place + 1 :]) is not None:
                    shortened.append((shorter, outputs[t]))
        sizes = glm.sizes.tolist()
        whole = [(glm.terms[t], outputs[t]) for t in order if 0 < sizes[t] < _MAX_LENGTH]
        parents = list(dict.fromkeys([*roots, *shortened, *whole]))[:n_parents]
        return parents, [term for term, _ in shortened]

    def extend(
        self,
        parents: Sequence[Parent],
        searched: Indices,
        in_model: Collection[Term],
        rows: Indices,
        gradients: Floats32,
        hessians: Floats32,
        penalty: Penalty,
    ) -> dict[Parent, float]:
        """Return the children from the best down, with their gains over their costs.

        Each parent offers its best gate, hinge and product. The constant, which starts new terms,
        offers those on several variables. The derivatives follow ``rows``; gradients sum to zero.
        """
        variables = self.variables
        common = searched, in_model, rows, gradients, hessians, penalty.ridge
        parts = [
            self._histogram_gains(parents[k : k + NARROW], *common)
            for k in range(0, len(parents), NARROW)
        ]
        gains, choices = np.concatenate(parts, axis=-1)[..., : len(parents)].swapaxes(0, 1)
        parent_lengths = np.array([variables.length(term) for term, _ in parents])
        lengths = parent_lengths + 1 + variables.sizes[searched, None, None]
        may_extend, may_start = variables.may_extend[:, None], variables.may_start[:, None]
        allowed = np.where(parent_lengths, may_extend, may_start) & (lengths <= _MAX_LENGTH)
        allowed &= self.rules.may_interact([term for term, _ in parents])[searched, None]
        values = np.minimum(gains, HUGE) * allowed / penalty.costs(lengths)
        is_offered = values == values.max(axis=0)
        if (roots := parent_lengths == 0).any():
            of_roots = values[..., roots]
            is_offered[..., roots] = of_roots >= np.sort(of_roots, axis=0)[-_N_NEW:][0]
        offered = np.flatnonzero(is_offered & (values > 0))
        n_children = _N_OFFERED * math.isqrt(len(gradients))
        offered = offered[np.argsort(-values.ravel()[offered], kind="stable")[:n_children]]
        places = np.unravel_index(offered, values.shape)
        factors = searched[places[0]] << VARIABLE_SHIFT | choices[places].astype(np.int64)
        options = zip(places[2].tolist(), factors.tolist(), values[places].tolist(), strict=True)
        return {
            (child, parents[p][1]): value
            for p, factor, value in options
            if self.rules.sign(child := _child(parents[p][0], factor)) is not None
        }

    def _histogram_gains(
        self,
        parents: Sequence[Parent],
        searched: Indices,
        in_model: Collection[Term],
        rows: Indices,
        gradients: Floats32,
        hessians: Floats32,
        ridge: float,
    ) -> Floats32:
        """Return for each variable the best gain, then its factor, by family and lane."""
        variables, n = self.variables, len(parents)
        terms, outputs = zip(*parents, *[parents[0]] * (NARROW - n), strict=True)
        lanes, blank = np.array(outputs), np.zeros(NARROW)
        inverse_totals = 1 / (hessians.sum(axis=1)[lanes] + TINY)
        is_in_model, signs = [term in in_model for term in terms], [*map(self.rules.sign, terms)]
        totals = np.array([inverse_totals, blank, blank, is_in_model, blank + ridge, signs])
        results = np.empty((len(searched), 2, len(variables.may_start), NARROW), np.float32)
        best_extensions(
            self._bins,
            self._levels,
            variables.cuts,
            variables.n_cuts,
            variables.kinds,
            self.rules.directions,
            searched,
            rows,
            gradients,
            hessians,
            variables.outputs(self.values, terms),
            lanes,
            totals.astype(np.float32).ravel(),
            self._row_sums,
            self._sums,
            results.reshape(len(searched), -1),
        )
        self.n_evaluated += n * len(rows)
        return results
