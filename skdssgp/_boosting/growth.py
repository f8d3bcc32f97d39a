"""One run: sums of programs that grow until their validation rows say stop, and their mean."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._alphabet import Vocabulary
from .._champion import tally, verdict_of
from .._control import Control
from .._evolver import Search
from .._journal import Journal
from .._prediction import PackedScorer
from .._problem import Problem
from .._program import Program
from .._run import SAMPLE_SIZE, Run
from .proposals import Proposer
from .stepwise import Regression
from .terms import Terms, WorkingSet

RIDGE = 2.0
PRICE = 0.5
WORKING_SIZE = 2**15
N_ADDED = 8
PATIENCE = 5
N_FOLDS = 5
# With fewer rows than this in the rarer class, one validation share is too noisy to stop on.
FEW_ROWS = 2000
HELD_OUT = 10


@dataclass(frozen=True)
class Recipe:
    search: Search
    subset_size: int
    max_rounds: int
    budget: int


def _splits(problem: Problem, rng: np.random.Generator) -> Iterator[tuple[Problem, Problem]]:
    """Stratified training and validation rows. A class of one row is in both."""
    few = min(problem.counts) < FEW_ROWS
    n_shares = N_FOLDS if few else HELD_OUT
    shares = np.empty(len(problem.positive), np.int8)
    for label, count in zip((False, True), problem.counts, strict=True):
        own = np.resize(np.arange(n_shares, dtype=np.int8), count)
        shares[problem.positive == label] = rng.permutation(own) if count > 1 else -1
    for share in range(max(min(n_shares, *problem.counts), 1) if few else 1):
        held = np.flatnonzero((shares == share) | (shares < 0))
        yield problem.take(np.flatnonzero(shares != share)), problem.take(held)


def prior(problem: Problem) -> float:
    negative, positive = np.multiply(problem.counts, problem.mean_weights)
    return float(np.log(positive / negative))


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
    """The sum with the least validation loss, and how many rows were evaluated to find it."""
    sample = validation.sample(min(SAMPLE_SIZE, 2**23 // (len(training.features) + 1)), rng)
    held_out = WorkingSet(validation, sample.rows, sample.weights)
    terms = best = Terms(start, np.append(prior(training), np.zeros(len(start))))
    least, best_round, next_draw, spent = np.inf, 0, 0, 0
    for round_ in range(recipe.max_rounds + 1):
        if round_ == next_draw:
            rows = WorkingSet.hardest(training, terms, WORKING_SIZE, rng)
            regression = Regression(rows, terms, RIDGE)
            proposer = Proposer(rows, recipe.search, vocabulary, recipe.subset_size, RIDGE, rng)
            next_draw = -1 if len(rows) == training.table.n_rows else round_ * 4 // 3 + 2
        gradients, curvatures = regression.derivatives()
        if round_:
            candidates = proposer.propose(regression.programs, gradients, curvatures, control)
            spent, proposer.row_evaluations = spent + proposer.row_evaluations, 0
            n_added = min(1 + round_, N_ADDED, max(min(training.counts) // 50, 2))
            regression.select(candidates, n_added, PRICE, recipe.budget)
        elif start:
            regression.converge(20)
        terms = regression.terms
        loss = held_out.loss(held_out.scores(terms))
        if loss < least:
            best_round = round_ if loss < least * (1 - 1e-4) else best_round
            best, least = terms, loss
        if journal.is_due():
            own, difficulty = rows.problem.table.original(np.arange(len(rows))), np.abs(gradients)
            error = float(difficulty.sum() / rows.weights.sum())
            journal.note(spent, loss, own, error, own, difficulty / np.maximum(rows.weights, 1e-30))
        control.report(least)
        if round_ - best_round >= PATIENCE or (round_ and control.expired):
            break
    return best, spent


def boost(
    problem: Problem,
    validation: Problem | None,
    recipe: Recipe,
    start: tuple[Program, ...],
    seed: int,
    control: Control,
) -> tuple[list[Terms], Run]:
    """A sum for each split. They start from the programs ``start``."""
    journal, rng = Journal(), np.random.default_rng(seed)
    vocabulary = Vocabulary(recipe.search.ops, problem, 0, rng, always_cut=True)
    splits = _splits(problem, rng) if validation is None else [(problem, validation)]
    sums, spent = [], 0
    for training, held_out in splits:
        own = Journal() if sums else journal
        terms, rows = _grow(training, held_out, recipe, vocabulary, start, own, rng, control)
        sums.append(terms)
        spent += rows
        if control.expired:
            break
    mean, sample = Terms.mean(sums), problem.sample(SAMPLE_SIZE, rng)
    scores = PackedScorer(mean.scorer(problem.features).pruned()).raw(problem.table, sample.rows)
    verdict = verdict_of(tally(scores[None], np.zeros(1), sample.positive, sample.weights)[0], None)
    records = journal.history(), journal.hardness(lambda rows: rows)
    return sums, Run(seed, verdict, mean.n_instructions, journal.elapsed, spent, *records)
