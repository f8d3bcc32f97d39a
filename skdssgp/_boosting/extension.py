"""The candidate terms of one round: a beam search that extends terms by their best factor."""

import math
from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np

from .._kernels.extension import BLOCK_ROWS, GROUP_SIZE, best_extensions
from .._kernels.factors import GATE_UNDER, KIND_SHIFT, MAX_BINS, VARIABLE_SHIFT, find_bins
from .._kernels.lanes import NARROW, WIDTH
from .._prediction.packing import aligned_zeros
from .._utils.sampling import sample_proportionally
from .._utils.typing import Floats32, Indices
from .params import CandidateParams, LengthPenalty
from .rules import TermRules
from .stepwise import StepwiseGLM
from .variables import Term, VariableSet, kind_of_factor
from .working_set import WorkingSet, difficulty

# A term, and the output whose gradient it is extended on.
Parent = tuple[Term, int]


def _child(parent: Term, factor: int) -> Term:
    """Return the parent times a factor. A gate replaces one on the same side of its variable."""
    is_gate = kind_of_factor(factor) <= GATE_UNDER
    kept = [f for f in parent if not is_gate or f >> KIND_SHIFT != factor >> KIND_SHIFT]
    return tuple(sorted([*kept, factor]))


class TermExtender:
    """Bins the variables on a working set once, and finds extensions from histograms."""

    def __init__(
        self, rows: WorkingSet, variables: VariableSet, rules: TermRules, params: CandidateParams
    ) -> None:
        self.variables, self.rules, self.params, self.n_evaluated = variables, rules, params, 0
        self.values = variables.values(rows.problem, rows.rows)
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
        params, (gradients, hessians) = self.params, glm.derivatives()
        rows, chances = sample_proportionally(difficulty(gradients, hessians), subset_size, rng)
        if len(rows) < gradients.shape[1]:
            factors = (1 / chances).astype(np.float32)
            gradients, hessians = (
                own.take(rows, axis=1) * factors for own in (gradients, hessians)
            )
        totals = hessians.sum(axis=1, keepdims=True) + np.float32(1e-20)
        gradients = gradients - hessians * (gradients.sum(axis=1, keepdims=True) / totals)
        searched = self._searchable if search_all else self._searchable[self._draw(rng)]
        parents, shortened = self._parents(glm, hessians.sum(axis=1), rng)
        known, found = set(glm.terms), dict[Parent, float]()
        n_classes_apart = math.isqrt(len(gradients))
        for _ in range(2):
            children = self.extend(parents, searched, known, rows, gradients, hessians, glm.penalty)
            found |= children
            short = (p for p in children if self.variables.length(p[0]) < params.max_length)
            if not (parents := list(islice(short, NARROW * n_classes_apart))):
                break
        best = dict.fromkeys(term for term, _ in sorted(found, key=found.__getitem__, reverse=True))
        new = [term for term in best if term not in known][: params.n_offered * n_classes_apart]
        return list(
            dict.fromkeys(
                [*new, *[t for t in shortened if t not in known][: params.n_shortened_offered]]
            )
        )

    def _draw(self, rng: np.random.Generator) -> Indices:
        """Return the variables of one round: a random share, which makes the sums differ more."""
        n, params = len(self._searchable), self.params
        size = min(max(math.ceil(params.variable_share * n), params.min_variables), n)
        if len(self._undrawn) < size:  # so that each is drawn before any is drawn twice
            rest = np.delete(np.arange(n), self._undrawn)
            self._undrawn = np.append(self._undrawn, rng.permutation(rest))
        drawn, self._undrawn = np.split(self._undrawn, [size])
        return drawn

    def _parents(
        self, glm: StepwiseGLM, noise: Floats32, rng: np.random.Generator
    ) -> tuple[list[Parent], list[Term]]:
        """Return the first step's parents, and those of them that are terms less one factor."""
        params, n_outputs = self.params, len(glm.weights)
        n_parents = NARROW * params.n_passes * math.isqrt(n_outputs)
        roots = [((), k) for k in rng.permutation(n_outputs)[: n_parents // 2].tolist()]
        order = rng.permutation(len(glm.terms)).tolist()
        # A term is extended for an output that it matters to, and that is still uncertain.
        stakes = np.abs(glm.weights[:, 1:]) * np.sqrt(noise)[:, None]
        outputs = (stakes * rng.exponential(size=stakes.shape)).argmax(axis=0).tolist()
        room, shortened = n_parents - len(roots), list[Parent]()
        for t, chance in zip(order[::-1], rng.random(len(order)).tolist(), strict=True):
            if len(term := glm.terms[t]) > 1 and len(shortened) < params.shortened_share * room:
                place = int(chance * len(term))
                if self.rules.sign(shorter := term[:place] + term[place + 1 :]) is not None:
                    shortened.append((shorter, outputs[t]))
        sizes = glm.sizes[1:].tolist()
        whole = [(glm.terms[t], outputs[t]) for t in order if 0 < sizes[t] < params.max_length]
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
        penalty: LengthPenalty,
    ) -> dict[Parent, float]:
        """Return the children from the best down, with their gains over their costs.

        Each parent offers its best gate, hinge and product. The constant, which starts new terms,
        offers those on several variables. The derivatives follow ``rows``; gradients sum to zero.
        """
        variables, params = self.variables, self.params
        parts = [
            self._histogram_gains(
                parents[k : k + NARROW],
                searched,
                in_model,
                rows,
                gradients,
                hessians,
                penalty.ridge,
            )
            for k in range(0, len(parents), NARROW)
        ]
        gains, choices = np.concatenate(parts, axis=-1)[..., : len(parents)].swapaxes(0, 1)
        parent_lengths = np.array([variables.length(term) for term, _ in parents])
        lengths = parent_lengths + 1 + variables.sizes[searched, None, None]
        allowed = np.where(
            parent_lengths, variables.may_extend[:, None], variables.may_start[:, None]
        )
        allowed = allowed & (lengths <= params.max_length)
        allowed &= self.rules.may_interact([term for term, _ in parents])[searched, None]
        values = np.minimum(gains, 1e30) * allowed / penalty.cost(lengths)
        is_offered = values == values.max(axis=0)
        if (roots := parent_lengths == 0).any():
            own = values[..., roots]
            is_offered[..., roots] = own >= np.sort(own, axis=0)[-params.n_new :][0]
        offered = np.flatnonzero(is_offered & (values > 0))
        n_children = params.n_offered * math.isqrt(len(gradients))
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
        lanes, totals = np.array(outputs), np.empty((6, NARROW), np.float32)
        totals[0] = 1 / (hessians.sum(axis=1)[lanes] + 1e-20)
        totals[3], totals[4] = [term in in_model for term in terms], ridge
        totals[5] = [self.rules.sign(term) for term in terms]
        results = np.empty((len(searched), 6 * NARROW), np.float32)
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
            totals.ravel(),
            self._row_sums,
            self._sums,
            results,
        )
        self.n_evaluated += n * len(rows)
        return results.reshape(-1, 2, 3, NARROW)
