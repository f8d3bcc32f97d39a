"""Splitting rows into folds, hold-outs and parts, by stratum and with every group kept whole."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._data.weights import class_totals
from .._utils.sampling import rows_by_rank
from .._utils.typing import Indices, Mask

# The share of the rows in a hold-out, and the most rows.
_HELD_OUT_SHARE, _MAX_HELD_OUT = 0.2, 2**17
# A stratum of fewer rows cannot spare any for a hold-out.
_MIN_STRATUM = 10
# The order of the folds repeats after this many units, which is far quicker than shuffling all.
_PERIOD = 100_000
_MIN_SUMS, _MAX_SUMS = 2, 4
_ROWS_IN_SUMS = 5600


def n_sums_needed(n_informative: int) -> int:
    """Return how many sums to average, each grown on its own split of the rows.

    The noise of a mean of sums falls with their number and their rows. So there are as many as it
    takes for their informative rows to add up to `_ROWS_IN_SUMS`.
    """
    return min(max(math.ceil(_ROWS_IN_SUMS / max(n_informative, 1)), _MIN_SUMS), _MAX_SUMS)


class Holdout(NamedTuple):
    """The rows that choose among models, those that calibrate, and those left out of training."""

    validation: Indices
    calibration: Indices
    excluded: Indices


class Splitter:
    """Deals out units: the rows' ``groups``, or the rows themselves if there are none.

    Units are dealt stratum by stratum. A group's stratum is the rarest among those of its rows.
    """

    def __init__(self, strata: NDArray[Any], groups: Indices | None) -> None:
        self._strata = strata
        self._groups = groups
        self._unit_strata = strata
        self._row_counts = self.counts = _counts(strata, int(strata.max()) + 1)
        if groups is not None:
            # A group with no rows, as in a part of a table, is in a stratum that is never dealt.
            self._unit_strata = np.full(groups.max() + 1, len(self.counts))
            for stratum in np.argsort(self.counts)[::-1]:
                self._unit_strata[groups[strata == stratum]] = stratum
            self.counts = np.bincount(self._unit_strata, None, len(self.counts) + 1)[:-1].tolist()

    @property
    def n_units(self) -> int:
        """The units that a sum can be judged on: the groups, or the rows of the largest stratum."""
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
            first += 0 if self._groups is None else count
        return self._by_row(folds)

    def split(self, is_held_out: Mask) -> tuple[Indices, Indices]:
        """Return the training rows and the held-out ones, given a wish for the latter.

        The units of a stratum that training would lack are not held out. If that leaves none, the
        training rows stand in for them.
        """
        held_out = _counts(self._strata[is_held_out], len(self.counts))
        lacking = np.flatnonzero(np.equal(held_out, self._row_counts) & np.greater(held_out, 0))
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
        parts = self.holdouts(int(validate) + int(calibrate), rng)
        none = np.arange(0)
        return Holdout(
            parts[0].validation if validate else none,
            parts[-1].validation if calibrate else none,
            np.sort(np.concatenate([none, *(part.excluded for part in parts)])),
        )

    def holdouts(self, n_parts: int, rng: np.random.Generator) -> list[Holdout]:
        """Return hold-outs that share no unit, each for the validation of one model."""
        if not n_parts:
            return []
        share = min(_HELD_OUT_SHARE, _MAX_HELD_OUT / len(self._strata))
        # For each unit, the part that it is in, or -1 for none.
        places = np.full(len(self._unit_strata), -1, np.int8)
        for stratum, count in enumerate(self.counts):
            size = min(max(round(share * count), 2), count // (n_parts + 1))
            if size > 0 and self._row_counts[stratum] >= _MIN_STRATUM:
                ranks = np.sort(rng.choice(count, n_parts * size, replace=False))
                units = rng.permutation(rows_by_rank(self._unit_strata, stratum, ranks))
                places[units] = np.arange(n_parts).repeat(size)
        places = self._by_row(places)
        holdouts = []
        for part in range(n_parts):
            rows = excluded = np.flatnonzero(places == part)
            absent = np.flatnonzero(np.equal(_counts(self._strata[rows], len(self.counts)), 0))
            if len(absent):
                rows = np.union1d(rows, np.flatnonzero(np.isin(self._strata, absent)))
            holdouts.append(Holdout(rows, np.arange(0), excluded))
        return holdouts

    def part(self, part: int, n_parts: int, rng: np.random.Generator) -> Indices:
        """Return the rows of one of some equal parts. A stratum too small to split is in all."""
        is_kept = np.zeros(len(self._unit_strata), bool)
        for stratum, count in enumerate(self.counts):
            units = rng.permutation(np.flatnonzero(self._unit_strata == stratum))
            is_kept[units[part::n_parts] if count >= n_parts else units] = True
        return np.flatnonzero(self._by_row(is_kept))

    def _by_row(self, by_unit: NDArray[Any]) -> NDArray[Any]:
        return by_unit if self._groups is None else by_unit[self._groups]


def _counts(strata: NDArray[Any], n_strata: int) -> list[int]:
    return class_totals(strata, None, n_strata).astype(int).tolist()
