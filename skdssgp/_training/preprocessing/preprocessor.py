"""Learning the features of a table: scaled numbers, missing flags and coded categories."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..._glm.losses.base import Loss
from ..._model.features import CategoryFeature, Feature, Kind, MissingFeature, NumericFeature
from ..._model.state import WarmStartState
from ..._utils.warnings import listing, warn
from .problem import OutputSpec, TrainingSet
from .scaling import numeric_feature, uncentred, widened
from .screening import MAX_COLUMNS, screen_columns
from .target_encoding import EncodedColumn, TargetEncoder

# The most features that the search, and so a stored model, may have.
MAX_FEATURES = 4 * MAX_COLUMNS
# Rows from which a numeric column's centre and scale are estimated.
_SCALING_ROWS = 4096


class Preprocessor:
    """Learns the features of a training table.

    Numeric features serve every class, while categories are encoded for each class in turn. The
    search must read ``table``, which may be cross-fitted where categories are more than ``few``.
    The ``ignored`` columns get no feature. ``report`` is told how many rows have been read.
    """

    def __init__(
        self,
        data: TrainingSet,
        loss: Loss,
        scale: bool,
        clip: bool,
        few: int = 8,
        ignored: Collection[int] = (),
        report: Callable[[int], None] = lambda n_rows: None,
    ) -> None:
        table = data.table
        self._clip = clip
        low, high, missing = table.extent(report)
        for k, (least, most) in data.extent.items():
            if table.columns[k].categories is None:
                low[k] = np.fmin(low[k], least)
                high[k] = np.fmax(high[k], most)
        is_infinite = np.isinf(low) | np.isinf(high)
        if is_infinite.any():
            raise ValueError(
                f"Column {table.columns[is_infinite.argmax()].name!r} contains infinity. Replace "
                "it with NaN or with a finite number."
            )
        self._low = low.tolist()
        # As floats, large codes may all be equal.
        varies = (low < high) | [len(column.categories or ()) > 1 for column in table.columns]
        useful = np.flatnonzero(varies | (missing & (low == high)))
        useful = np.setdiff1d(useful, list(ignored))
        if len(useful) > MAX_COLUMNS:
            useful = screen_columns(data.whole_problem(), useful)
        is_numeric = np.array([table.columns[k].categories is None for k in useful], bool)
        numeric = useful[is_numeric]

        self._numeric: list[Feature] = []
        sample = table.cells(table.typical_rows(_SCALING_ROWS), numeric)
        for k, values in zip(numeric.tolist(), sample.T, strict=True):
            if low[k] < high[k]:
                kind = table.columns[k].kind
                feature = numeric_feature(k, kind, values, low=self._low[k], high=float(high[k]))
                if not scale:
                    feature = NumericFeature.unscaled(k, feature.fill)
                elif not clip:
                    feature = feature.unclipped()
                self._numeric.append(feature)
            if missing[k]:
                self._numeric.append(MissingFeature(k))
        self._encoder = TargetEncoder(data, useful[~is_numeric], loss, few)
        self.table = self._encoder.table
        self._left_out: set[int] = set()

    def one_vs_rest(
        self, class_indices: Iterable[int], warm_starts: Iterable[WarmStartState]
    ) -> list[OutputSpec]:
        """Return the features of each class."""
        earlier = {start.class_index: start.features for start in warm_starts}
        outputs = []
        for k in class_indices:
            encoded = [self._encoder.whole(column, k) for column in self._encoder.counts]
            outputs.append(self._output(k, encoded, copies=[], earlier=earlier.get(k, ())))
        self._warn_of_left_out()
        return outputs

    def shared(
        self,
        class_indices: Sequence[int],
        warm_starts: Iterable[WarmStartState],
        max_named: int,
        min_rows: int,
        with_uncentred: bool = True,
    ) -> OutputSpec:
        """Return features for all classes. Any second one of a numeric column is `uncentred`.

        ``max_named`` and ``min_rows`` are those of `TargetEncoder.in_tiers`.
        """
        encoded = list[EncodedColumn]()
        for k, classes in self._classes_by_column(class_indices):
            if self.table.columns[k].order:
                encoded.append(self._encoder.ranked(k))
            tiers = [self._encoder.in_tiers(k, c, max_named, min_rows) for c in classes]
            # Every class's first tier comes before any class's second.
            encoded += filter(None, chain.from_iterable(zip_longest(*tiers)))
        copies = []
        for feature in self._numeric:
            is_number = self.table.columns[feature.column].kind is Kind.NUMBER
            if with_uncentred and is_number and isinstance(feature, NumericFeature):
                copies.append(uncentred(feature, self._clip))
        earlier = [feature for start in warm_starts for feature in start.features]
        output = self._output(0, encoded, copies, earlier)
        self._warn_of_left_out()
        return output

    def _classes_by_column(self, indices: Sequence[int]) -> Iterator[tuple[int, Sequence[int]]]:
        """Yield each categorical column, and the classes for which it needs a feature."""
        for k, counts in self._encoder.counts.items():
            # Two categories have one order whatever the class. More can be told apart by a feature
            # for each end of each category, so the features need not grow with the classes.
            n_categories = np.count_nonzero(counts.any(axis=(0, 1)))
            n_features = 2 * n_categories if n_categories > 2 else 1
            yield k, indices[:: math.ceil(len(indices) / n_features) or 1]

    def _output(
        self,
        index: int,
        encoded: Sequence[EncodedColumn],
        copies: Sequence[Feature],
        earlier: Sequence[Feature],
    ) -> OutputSpec:
        """Return the numeric features, their ``copies``, and the ``encoded`` categories.

        ``earlier`` features keep their places and scales, so that programs carry over. What stands
        for a missing value, and the values of categories, are learnt anew.
        """
        fresh = _by_role([*self._numeric, *(column.model for column in encoded), *copies])
        # If there is not room for all, each column's first feature goes before any second one.
        unused = {role: fresh[role] for role in sorted(fresh, key=attrgetter("nth", "column"))}
        features = {
            role: self._updated(old, unused.pop(role, None))
            for role, old in _by_role(earlier).items()
        }
        added = list(unused.items())
        room = max(MAX_FEATURES - len(features), 0)
        features |= added[:room]
        self._left_out |= {role.column for role, _ in added[room:] if role.nth == 0}
        out_of_fold = _by_role(column.searched for column in encoded)
        searched = (out_of_fold.get(role, feature) for role, feature in features.items())
        return OutputSpec(index, tuple(searched), tuple(features.values()))

    def _updated(self, old: Feature, new: Feature | None) -> Feature:
        """Return an earlier feature adapted to the new rows, which may have a ``new`` one."""
        k = old.column
        if isinstance(old, CategoryFeature):
            n_categories = len(self.table.columns[k].categories or ())
            return new or CategoryFeature(k, (0.0,) * n_categories, missing=0.0, unseen=0.0)
        if not isinstance(old, NumericFeature):
            return old
        if not isinstance(new, NumericFeature):
            value = old.fill if math.isnan(self._low[k]) else self._low[k]
            new = replace(old, fill=value, low=value, high=value)
        if self._clip and old.is_scaled and not old.is_clipped:
            old = replace(old, low=old.fill, high=old.fill)
        updated = widened(replace(old, fill=new.fill), new.low, new.high)
        return updated if self._clip or not old.is_scaled else updated.unclipped()

    def _warn_of_left_out(self) -> None:
        if names := [self.table.columns[k].name for k in sorted(self._left_out)]:
            warn(
                f"The search holds at most {MAX_FEATURES} features, so it has no room for the "
                f"columns {listing(names)}. Fit without warm_start to use them."
            )


class _Role(NamedTuple):
    """What identifies a feature across fits: it is the ``nth`` of its ``kind`` on its column."""

    kind: type
    column: int
    nth: int


def _by_role(features: Iterable[Feature]) -> dict[_Role, Feature]:
    seen = Counter[tuple[type, int]]()
    by_role = {}
    for feature in features:
        key = type(feature), feature.column
        by_role[_Role(*key, seen[key])] = feature
        seen[key] += 1
    return by_role
