"""One run: a few sums of programs, each grown until its own validation rows say stop."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._dss.run import SAMPLE_SIZE, Run
from .._dss.selection import tally, verdict_of
from .._evolution.evolver import Search
from .._evolution.primitives import Vocabulary
from .._history.recorder import Journal
from .._model.program import Program
from .._parallel.stopping import Control
from .._prediction.predictor import PackedScorer
from .._preprocessing.preprocessor import deal
from .._preprocessing.problem import Problem
from .candidates import Proposer
from .stepwise import Regression
from .terms import Singles, Terms, WorkingSet

WORKING_SIZE = 2**14
# The ridge at the start. It falls with the validation loss, since clean data needs less.
RIDGE = 4.5
# The log loss that a term must save for each unit of its cost.
PRICE = 0.2
MOST_ADDED = 20
PATIENCE = 3
# Validation scores are clipped here, so that one wild row cannot decide when to stop.
_SURE = 15


@dataclass(frozen=True)
class Recipe:
    search: Search
    subset_size: int
    max_rounds: int
    budget: int


def _splits(problem: Problem, rng: np.random.Generator) -> Iterator[tuple[Problem, Problem]]:
    """Stratified training and validation rows. A class of one row is in both.

    Few rows are split five ways. Many are split three times, holding out a tenth each time.
    """
    is_small = min(problem.counts) < 2000 and sum(problem.counts) < 100_000
    n_shares, n_splits = (5, 5) if is_small else (10, 3)
    shares = np.empty(len(problem.positive), np.int8)
    for label, count in zip((False, True), problem.counts, strict=True):
        shares[problem.positive == label] = deal(count, n_shares, rng) if count > 1 else -1
    for share in range(min(n_splits, *problem.counts)):
        held = np.flatnonzero((shares == share) | (shares < 0))
        yield problem.take(np.flatnonzero(shares != share)), problem.take(held)


class _Validator:
    """Keeps the latest sum that is within 1% of the least loss, and keeps 90% of the gain.

    Averaging gains more from sums that have gone a little too far than from ones stopped short.
    """

    def __init__(self, problem: Problem, prior: Terms, rng: np.random.Generator) -> None:
        sample = problem.sample(min(SAMPLE_SIZE, 2**23 // (len(problem.features) + 1)), rng)
        self._rows = WorkingSet(problem, sample.rows, sample.weights)
        self.best, self.least, self._baseline = prior, np.inf, self._loss(prior)
        self._rounds = self._useful_rounds = 0

    def _loss(self, terms: Terms) -> float:
        return self._rows.loss(self._rows.scores(terms).clip(-_SURE, _SURE))

    def offer(self, terms: Terms) -> float:
        loss = self._loss(terms)
        self._rounds += 1
        if loss < 0.999 * self.least:
            self._useful_rounds = self._rounds
        self.least = min(self.least, loss)
        if loss <= self.least + min(0.01 * self.least, 0.1 * max(self._baseline - self.least, 0)):
            self.best = terms
        return loss

    @property
    def has_stalled(self) -> bool:
        return self._rounds - self._useful_rounds >= max(PATIENCE, self._useful_rounds // 3)

    @property
    def noise(self) -> float:
        """The share of the first loss that is left."""
        return min(max(self.least / self._baseline, 0.02), 1.0)


def _note(journal: Journal, spent: int, loss: float, rows: WorkingSet, gradients: Singles) -> None:
    own, sizes = rows.problem.table.original(np.arange(len(rows))), np.abs(gradients)
    error = float(sizes.sum() / rows.weights.sum())
    journal.note(spent, loss, own, error, own, sizes / np.maximum(rows.weights, 1e-30))


def _grow(
    training: Problem,
    validation: Problem,
    recipe: Recipe,
    vocabulary: Vocabulary,
    start: tuple[Program, ...],
    journal: Journal,
    rng: np.random.Generator,
    control: Control,
) -> tuple[Terms, int]:
    """The sum that validation chose, and how many rows were evaluated in the search."""
    negative, positive = np.multiply(training.counts, training.mean_weights)
    terms = Terms(start, np.append(np.log(positive / negative), np.zeros(len(start))))
    validator, next_draw, spent = _Validator(validation, terms, rng), 0, 0
    for round_ in range(recipe.max_rounds + 1):
        ridge = RIDGE * validator.noise
        if round_ == next_draw:
            rows = WorkingSet.hardest(training, terms, WORKING_SIZE, rng)
            regression = Regression(rows, terms, ridge)
            proposer = Proposer(rows, recipe.search, vocabulary, recipe.subset_size, rng)
            # Which rows are hard changes ever more slowly, and each draw costs a pass over all.
            next_draw = -1 if len(rows) >= training.table.n_rows else round_ * 4 // 3 + 2
        regression.ridge = ridge
        if round_:
            candidates, evaluations = proposer.propose(regression, control)
            n_added = min(3 * round_, MOST_ADDED, max(min(training.counts) // 50, 2))
            regression.select(candidates, n_added, PRICE, recipe.budget)
            spent += evaluations
        elif start:
            regression.converge(20)
        terms = regression.terms
        loss = validator.offer(terms)
        if journal.is_due():
            _note(journal, spent, loss, rows, regression.derivatives()[0])
        control.report(validator.least)
        if validator.has_stalled or (round_ and control.expired):
            break
    return validator.best, spent


def boost(
    problem: Problem,
    validation: Problem | None,
    recipe: Recipe,
    start: tuple[Program, ...],
    seed: int,
    control: Control,
) -> tuple[list[Terms], Run]:
    """A sum for each split, each starting from the programs ``start``. The first is journalled."""
    journal, rng = Journal(), np.random.default_rng(seed)
    vocabulary = Vocabulary(recipe.search.ops, problem, 0, rng, always_cut=True)
    sums: list[Terms] = []
    spent = 0
    for training, held_out in _splits(problem, rng):
        own = Journal() if sums else journal
        terms, rows = _grow(
            training, validation or held_out, recipe, vocabulary, start, own, rng, control
        )
        sums.append(terms)
        spent += rows
        if control.expired:
            break
    mean, sample = Terms.mean(sums), problem.sample(SAMPLE_SIZE, rng)
    scores = PackedScorer(mean.scorer(problem.features).pruned()).raw(problem.table, sample.rows)
    verdict = verdict_of(tally(scores[None], np.zeros(1), sample.positive, sample.weights)[0], None)
    records = journal.history(), journal.hardness(lambda rows: rows)
    return sums, Run(seed, verdict, mean.n_instructions, journal.elapsed, spent, *records)
