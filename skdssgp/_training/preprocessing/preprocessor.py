"""Learning the features of a table: scaled numbers, missing flags and coded categories."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

import numpy as np

from ..._glm.losses.base import Loss
from ..._model.features import CategoryFeature, Feature, Kind, MissingFeature, NumericFeature
from ..._model.state import WarmStartState
from ..._utils.warnings import listing, warn
from .problem import OutputSpec, TrainingSet
from .scaling import numeric_feature, uncentred, widened
from .screening import MAX_COLUMNS, screen_columns
from .target_encoding import EncodedColumn, TargetEncoder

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
        for k in np.flatnonzero(np.isinf(low) | np.isinf(high)).tolist():
            raise ValueError(
                f"Column {table.columns[k].name!r} contains infinity. Replace it with NaN or with "
                "a finite number."
            )
        self._low = low.tolist()
        self._high = high.tolist()
        # As floats, large codes may all be equal.
        varies = (low < high) | [len(column.categories or ()) > 1 for column in table.columns]
        useful = np.flatnonzero(varies | (missing & (low == high)))
        useful = useful[np.isin(useful, [*ignored], invert=True)]
        if len(useful) > MAX_COLUMNS:
            useful = screen_columns(data.whole_problem(), useful)
        is_numeric = np.array([table.columns[k].categories is None for k in useful], bool)
        numeric = useful[is_numeric]
        categorical = useful[~is_numeric]

        self._numeric: list[Feature] = []
        sample = table.cells(table.typical_rows(_SCALING_ROWS), numeric)
        for k, values in zip(numeric.tolist(), sample.T, strict=True):
            if low[k] < high[k]:
                feature = numeric_feature(
                    k, table.columns[k].kind, values, self._low[k], self._high[k]
                )
                feature = feature if clip else feature.unclipped()
                self._numeric.append(feature if scale else NumericFeature.unscaled(k, feature.fill))
            if missing[k]:
                self._numeric.append(MissingFeature(k))
        self._encoder = TargetEncoder(
            table,
            categorical,
            data.y,
            data.weights,
            loss,
            few,
            data.offsets,
            data.groups,
            data.category_shares,
        )
        self.table = self._encoder.table
        self._left_out: set[int] = set()

    def one_vs_rest(
        self, class_indices: Iterable[int], warm_starts: Iterable[WarmStartState]
    ) -> list[OutputSpec]:
        """Return the features of each class."""
        earlier = {start.class_index: start.features for start in warm_starts}
        encoder = self._encoder
        outputs = [
            self._output(k, [encoder.whole(c, k) for c in encoder.counts], [], earlier.get(k, ()))
            for k in class_indices
        ]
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
            encoded += filter(None, chain.from_iterable(zip_longest(*tiers)))
        copies = [
            uncentred(f, self._clip)
            for f in (self._numeric if with_uncentred else ())
            if isinstance(f, NumericFeature) and self.table.columns[f.column].kind is Kind.NUMBER
        ]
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
        fresh = _by_role([*self._numeric, *(own.model for own in encoded), *copies])
        unused = {role: fresh[role] for role in sorted(fresh, key=lambda role: (role[2], role[1]))}
        features = {
            role: self._updated(old, unused.pop(role, None))
            for role, old in _by_role(earlier).items()
        }
        added = list(unused.items())
        room = max(MAX_FEATURES - len(features), 0)
        features |= added[:room]
        self._left_out |= {column for (_, column, nth), _ in added[room:] if not nth}
        out_of_fold = _by_role(own.searched for own in encoded)
        searched = (out_of_fold.get(role, f) for role, f in features.items())
        return OutputSpec(index, tuple(searched), tuple(features.values()))

    def _updated(self, old: Feature, new: Feature | None) -> Feature:
        """Return an earlier feature on the new rows, which give None if they have no use for it."""
        k = old.column
        if isinstance(old, CategoryFeature):
            n_categories = len(self.table.columns[k].categories or ())
            return new or CategoryFeature(k, (0.0,) * n_categories, 0.0, 0.0)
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


def _by_role(features: Iterable[Feature]) -> dict[tuple[type, int, int], Feature]:
    """Return the features by their type, their column, and how many such come before them."""
    seen = Counter[tuple[type, int]]()
    by_role = {}
    for feature in features:
        key = type(feature), feature.column
        by_role[*key, seen[key]] = feature
        seen[key] += 1
    return by_role
