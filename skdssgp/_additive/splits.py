"""The members of the ensemble, and the rows that each one trains and validates on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._glm.splitting import Splitter, n_members_needed
from .._training.preprocessing.problem import Problem
from .._utils.typing import Indices
from .params import TrainerParams

_N_FOLDS = 5
# A table that needs no more members than this is large enough to hold out half as much.
_FEW_MEMBERS = 3
# With fewer informative rows, the size is judged badly unless nearly all of them are held out once.
_FEW_ROWS = 200


class SplitRows(NamedTuple):
    """The problems of one member: the rows that it trains on, and those that it holds out.

    The latter are the ``held_out_rows`` of ``everything``.
    """

    training: Problem
    held_out: Problem
    everything: Problem
    held_out_rows: Indices


class Split(NamedTuple):
    """One member of a ``run``. It holds out one ``fold`` of those that ``fold_seed`` makes."""

    run: int
    seed: int
    n_folds: int
    fold: int
    fold_seed: int

    def indices(self, problem: Problem) -> tuple[Indices, Indices]:
        """Return the training rows and the held-out ones."""
        splitter = Splitter(problem.strata, problem.groups)
        return splitter.split(splitter.folds(self.n_folds, [self.fold_seed]) == self.fold)

    def rows(self, problem: Problem, params: TrainerParams) -> SplitRows:
        """Return the member's problems. With ``partition_rows``, it has only its run's share."""
        if params.partition_rows:
            problem = problem.take(self.share(problem, params))
        training, held_out = self.indices(problem)
        return SplitRows(problem.take(training), problem.take(held_out), problem, held_out)

    def share(self, problem: Problem, params: TrainerParams) -> Indices:
        """Return the rows that the run may read."""
        if not params.partition_rows:
            return np.arange(len(problem.y))
        splitter = Splitter(problem.strata, problem.groups)
        return splitter.part(self.run, params.n_runs, np.random.default_rng(self.fold_seed))


def plan_splits(problem: Problem, params: TrainerParams, seeds: Sequence[int]) -> list[list[Split]]:
    """Return the members of the run of each seed. A larger table needs fewer."""
    n_needed = n_members_needed(problem.n_informative)
    n_units = Splitter(problem.strata, problem.groups).n_units
    if params.has_one_member_per_run:
        n_members = 1
    elif params.growth_limit().by_count or problem.n_informative < _FEW_ROWS:
        # Members of few terms are quick, and more of them give pruning more to choose from.
        n_members = min(_N_FOLDS, n_units)
    else:
        n_members = min(n_needed, n_units)

    if n_needed <= _FEW_MEMBERS:
        n_folds = 2 * _N_FOLDS
    elif params.loss.link.is_regression:
        # A regressor gains more from further rows than from a finer choice of its size.
        n_folds = _N_FOLDS + 1
    else:
        n_folds = _N_FOLDS

    def split(run: int, place: int) -> Split:
        if params.partition_rows or not params.averages_runs:
            # Runs that compete are judged on the same rows, and runs that share out the table
            # agree on their shares.
            return Split(run, seeds[run], n_folds, place, fold_seed=seeds[0])
        if params.has_one_member_per_run:
            # Members that hold out different rows differ more, and so gain more from averaging.
            fold = run % min(n_folds, n_units)
            return Split(run, seeds[run], n_folds, fold, fold_seed=seeds[run - fold])
        # A large table's working sets are random anyway.
        is_fixed = params.has_fixed_folds and len(problem.y) <= params.working_size
        fold_seed = run if is_fixed else seeds[run]
        return Split(run, seeds[run], n_folds, place, fold_seed)

    return [[split(run, place) for place in range(n_members)] for run in range(len(seeds))]
