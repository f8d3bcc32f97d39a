"""Splitting rows into folds, hold-outs and parts, by stratum and with every group kept whole."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._data.weights import class_totals
from .._utils.sampling import rows_by_rank
from .._utils.typing import Indices, Mask

# The share of the rows in a hold-out.
_HELD_OUT_SHARE = 0.2
# The most rows in a hold-out.
_MAX_HELD_OUT = 2**17
# A stratum of fewer rows cannot spare any for a hold-out.
_MIN_STRATUM = 10
# The order of the folds repeats after this many units, which is far quicker than shuffling all.
_PERIOD = 100_000
# The fewest and the most ensemble members in a run.
_MIN_MEMBERS, _MAX_MEMBERS = 2, 4
# The informative rows that the members should have between them.
_ROWS_IN_MEMBERS = 5600


def n_members_needed(n_informative: int) -> int:
    """Return how many ensemble members to average, each grown on its own split of the rows.

    The noise of their mean falls with their number and their rows, so a large table needs fewer.
    """
    n_members = math.ceil(_ROWS_IN_MEMBERS / max(n_informative, 1))
    return min(max(n_members, _MIN_MEMBERS), _MAX_MEMBERS)


class Holdout(NamedTuple):
    """The rows that choose among models, those that calibrate, and those left out of training."""

    validation: Indices
    calibration: Indices
    excluded: Indices


class Splitter:
    """Splits units, which are the rows' ``groups``, or the rows themselves if there are none.

    Units are split stratum by stratum, and ``counts`` has their number in each. A group's stratum
    is the rarest among those of its rows.
    """

    def __init__(self, strata: NDArray[Any], groups: Indices | None) -> None:
        self._strata = strata
        self._groups = groups
        self._unit_strata = strata
        self._row_counts = class_totals(strata, None, int(strata.max()) + 1)
        self.counts: list[int] = self._row_counts.astype(int).tolist()
        if groups is not None:
            # A group with no rows, as in a part of a table, is in a stratum that is never dealt.
            self._unit_strata = np.full(groups.max() + 1, len(self.counts))
            for stratum in np.argsort(self.counts)[::-1]:
                self._unit_strata[groups[strata == stratum]] = stratum
            counts = np.bincount(self._unit_strata, minlength=len(self.counts) + 1)
            self.counts = counts[:-1].tolist()

    @property
    def n_units(self) -> int:
        """The number of groups, or without groups that of the largest stratum's rows."""
        return max(self.counts) if self._groups is None else sum(self.counts)

    def folds(self, n_folds: int, seed: Sequence[int] = ()) -> NDArray[np.uint8]:
        """Return each row's fold. The folds get equally many units of each stratum."""
        folds = np.zeros(len(self._unit_strata), np.uint8)
        first = 0
        for stratum, count in enumerate(self.counts):
            order = np.arange(first, first + min(count, _PERIOD)) % n_folds
            # Shuffled: in a table sorted by category, folds in turn would give labels away.
            order = np.random.default_rng([*seed, stratum]).permutation(order).astype(np.uint8)
            folds[self._unit_strata == stratum] = np.resize(order, count)
            # Groups may be few, so each stratum goes on from the fold where the last one ended.
            if self._groups is not None:
                first += count
        return self._by_row(folds)

    def split(self, is_held_out: Mask) -> tuple[Indices, Indices]:
        """Return the training rows and the held-out ones, as near to ``is_held_out`` as may be.

        The units of a stratum that training would lack are not held out. If that leaves none, the
        training rows stand in for them.
        """
        held_out = self._count_rows(is_held_out)
        lacking = np.flatnonzero((held_out == self._row_counts) & (held_out > 0))
        if len(lacking):
            needed = np.isin(self._strata, lacking)
            if self._groups is not None:
                needed = np.isin(self._groups, self._groups[needed])
            is_held_out = is_held_out & ~needed
        training = np.flatnonzero(~is_held_out)
        return training, np.flatnonzero(is_held_out) if is_held_out.any() else training

    def holdout(self, validate: bool, calibrate: bool, rng: np.random.Generator) -> Holdout:
        """Return the same share of each stratum for each part that is wanted, and else no rows.

        A stratum that is too small to spare any rows is whole in every part.
        """
        n_parts = [validate, calibrate].count(True)
        no_rows = np.arange(0)
        if not n_parts:
            return Holdout(no_rows, no_rows, no_rows)
        parts = self._draw_parts(n_parts, rng)
        return Holdout(
            validation=self._with_all_strata(parts == 0) if validate else no_rows,
            calibration=self._with_all_strata(parts == n_parts - 1) if calibrate else no_rows,
            excluded=np.flatnonzero(parts >= 0),
        )

    def _draw_parts(self, n_parts: int, rng: np.random.Generator) -> NDArray[np.int8]:
        """Return for each row the held-out part that it is in, or -1 for none."""
        share = min(_HELD_OUT_SHARE, _MAX_HELD_OUT / len(self._strata))
        parts = np.full(len(self._unit_strata), -1, np.int8)
        for stratum, count in enumerate(self.counts):
            size = min(max(round(share * count), 2), count // (n_parts + 1))
            if size > 0 and self._row_counts[stratum] >= _MIN_STRATUM:
                ranks = np.sort(rng.choice(count, n_parts * size, replace=False))
                units = rng.permutation(rows_by_rank(self._unit_strata, stratum, ranks))
                parts[units] = np.arange(n_parts).repeat(size)
        return self._by_row(parts)

    def _with_all_strata(self, is_chosen: Mask) -> Indices:
        """Return the chosen rows, and all the rows of any stratum that they lack."""
        absent = np.flatnonzero(self._count_rows(is_chosen) == 0)
        if len(absent):
            is_chosen = is_chosen | np.isin(self._strata, absent)
        return np.flatnonzero(is_chosen)

    def part(self, part: int, n_parts: int, rng: np.random.Generator) -> Indices:
        """Return the rows of one of some equal parts. A stratum too small to split is in all."""
        is_kept = np.zeros(len(self._unit_strata), bool)
        for stratum, count in enumerate(self.counts):
            units = rng.permutation(np.flatnonzero(self._unit_strata == stratum))
            is_kept[units[part::n_parts] if count >= n_parts else units] = True
        return np.flatnonzero(self._by_row(is_kept))

    def _by_row(self, by_unit: NDArray[Any]) -> NDArray[Any]:
        return by_unit if self._groups is None else by_unit[self._groups]

    def _count_rows(self, is_chosen: Mask) -> NDArray[Any]:
        """Return the number of chosen rows in each stratum."""
        return class_totals(self._strata[is_chosen], None, len(self.counts))
