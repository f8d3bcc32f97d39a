"""The rows that a fit learns from: a table as it is, or a sample of one that is lazy or large."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from ..._utils.typing import Floats, Indices
from .. import Source, checked_for_training, declared_categorical, open_source
from ..groups import read_groups
from ..targets import read_labels
from ..weights import NO_WEIGHT, read_weights
from .categories import CategoryTally, ColumnTally
from .difficulty import with_difficulty
from .labels import named_columns, split_off
from .opening import open_stream
from .prediction import Computation
from .ranges import ColumnRange, RangeTally
from .sampling import Draw, SamplingDesign, SamplingPlan, collect
from .strata import Strata
from .stream import LocalStream
from .tally import Tally
from .whole import LazyTable, TableInMemory, WholeTable

# The share of max_time for all the passes, and of that for the one that only counts.
_PASS_SHARE, _COUNT_SHARE = 0.5, 0.3
# The most of a table that leaves its workers as a sample, and as a second one of hard rows. Both
# may cross twice, by way of the scheduler. A smaller table may send as much as a large one.
_SENT_SHARE, _SENT_AGAIN, _LARGE_TABLE = 0.04, 0.008, 10_000_000
# The cells that a second of max_time leaves room to read in place, and a row's own cost in cells.
_CELLS_PER_SECOND, _ROW_COST = 2**26, 20
_SLICE = 2**15


class LabelledRows(NamedTuple):
    """Rows with their labels, weights and groups, all unchecked.

    If they are not simply the user's, ``numbers`` are their places in that table. If they are a
    sample, ``expansion`` is how many of its rows each stands for, and ``whole`` is the table.
    Its ``categories`` are then counted on all its rows. Under ``max_samples`` it has neither.
    The ``extent`` of its numeric columns is always that of all its rows.
    """

    source: Source
    y: Any
    sample_weight: Any
    groups: Any = None
    numbers: Indices | None = None
    expansion: Floats | None = None
    whole: WholeTable | None = None
    categories: CategoryTally = CategoryTally()
    extent: Mapping[int, ColumnRange] = MappingProxyType({})


def rows_in_memory(X: Any, y: Any, sample_weight: Any, groups: Any = None) -> LabelledRows:
    """Return all the rows of a table in memory."""
    source, *by_row = split_off(open_source(X), y, sample_weight, groups)
    return LabelledRows(checked_for_training(source), *by_row)


def labelled_rows(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    plan: SamplingPlan,
    match: Callable[[Source], Source],
    categorical_features: Any = None,
) -> LabelledRows:
    """Return the rows of any table. ``match`` arranges its columns, or refuses them."""
    plan = plan.with_time_share(_PASS_SHARE)
    if stream := open_stream(X):
        stream.n_threads = plan.n_threads
        named = named_columns(stream.head, y, sample_weight, groups, is_lazy=True)
        others = stream.head.without([*named, *stream.head.index_names])
        # Wrong columns are thus refused before the pass.
        layout = match(others)
        categories = _to_count(layout, categorical_features)
        rows = _from_stream(LazyTable(stream, layout, y, sample_weight), groups, plan, categories)
        rows = rows._replace(source=match(checked_for_training(rows.source)))
    else:
        rows = rows_in_memory(X, y, sample_weight, groups)
        rows = rows._replace(source=match(rows.source))
        if _needs_sampling(rows.source, plan):
            rows = _from_memory(rows, plan, _to_count(rows.source, categorical_features))
    if rows.expansion is None or round(rows.expansion.sum()) > (plan.max_samples or math.inf):
        return rows._replace(whole=None, categories=CategoryTally())
    return rows


def _to_count(source: Source, categorical_features: Any) -> CategoryTally:
    """Return an empty tally of the columns that may hold categories."""
    declared = declared_categorical(source, categorical_features)
    counted = (k for k in range(len(source.names)) if k in declared or source.has_text_type(k))
    return CategoryTally({k: ColumnTally(source.place(k)) for k in counted})


def _to_measure(source: Source, categories: CategoryTally) -> RangeTally:
    """Return an empty tally of the columns that cannot hold categories."""
    others = (k for k in range(len(source.names)) if k not in categories.columns)
    return RangeTally({k: source.place(k) for k in others})


def _needs_sampling(source: Source, plan: SamplingPlan) -> bool:
    """Return whether a table is too large to copy or, if it is read in place, for the time."""
    if source.n_rows <= plan.size(len(source.names)):
        return False
    if not source.is_numeric_matrix or source.n_rows > (plan.max_samples or math.inf):
        return True
    return source.data.size + _ROW_COST * source.n_rows > _CELLS_PER_SECOND * plan.max_time


def _from_memory(rows: LabelledRows, plan: SamplingPlan, categories: CategoryTally) -> LabelledRows:
    source = rows.source
    n_rows = rows.source.n_rows
    y = nw.from_native(rows.y, series_only=True, pass_through=True)
    if not (isinstance(y, nw.Series) and len(y) == n_rows):
        y = read_labels(rows.y, n_rows)
    weights = read_weights(rows.sample_weight, n_rows)
    ranges = _to_measure(source, categories)
    design = SamplingDesign(
        plan.size(len(source.names)), plan.seed, categories=categories, ranges=ranges
    )

    def draws() -> Iterator[Draw]:
        # Shuffled, so that what a pass has read when it is cut short is like the whole.
        for start in np.random.default_rng(0).permutation(range(0, n_rows, _SLICE)).tolist():
            own = slice(start, min(start + _SLICE, n_rows))
            strata = Strata.of(
                y[own], None if weights is None else weights[own], plan.is_regression
            )
            batch = source.take(own)
            strata = with_difficulty(strata, batch, plan.pilot) if plan.pilot else strata
            yield design.draw(strata, start, batch)

    sample = collect(draws(), design, plan)
    assert sample
    labels = nw.to_native(y[sample.rows], pass_through=True)
    groups = read_groups(rows.groups, n_rows, sample.rows)
    return LabelledRows(
        source.take(sample.rows),
        labels,
        sample.weights,
        groups,
        sample.rows,
        sample.expansion,
        None if sample.was_cut_short else TableInMemory(source, y, weights, plan.n_threads),
        categories,
        ranges.ranges,
    )


def _strata(
    y: str, sample_weight: str | None, is_regression: bool, pilot: Computation | None, batch: Source
) -> Strata:
    others, labels, weights = split_off(batch, y, sample_weight)
    strata = Strata.of(labels, weights, is_regression)
    return with_difficulty(strata, others, pilot) if pilot else strata


def _tally(strata: Callable[[Source], Strata], batch: Source, start: int) -> Tally:
    return Tally.of(strata(batch))


def _draw(
    strata: Callable[[Source], Strata], design: SamplingDesign, take: Any, batch: Source, start: int
) -> Draw:
    return design.draw(strata(batch), start, batch, take)


def _count(tallies: Iterator[Tally], plan: SamplingPlan) -> Tally:
    total = Tally()
    for tally in tallies:
        total += tally
        plan.show(total.rows.total())
        if plan.is_over(total):
            break
    return total


def _from_stream(
    table: LazyTable, groups: str | None, plan: SamplingPlan, categories: CategoryTally
) -> LabelledRows:
    stream, layout, y, sample_weight = table
    ranges = _to_measure(layout, categories)
    strata = partial(_strata, y, sample_weight, plan.is_regression, plan.pilot)
    every = range(len(stream.head.names))
    named = [k for k in every if stream.head.names[k] in (y, sample_weight)]
    design = SamplingDesign(
        plan.size(len(every) - len(named)), plan.seed, categories=categories, ranges=ranges
    )
    if not isinstance(stream, LocalStream):
        # Workers draw side by side, so they need the counts beforehand.
        tallies = stream.map(
            partial(_tally, strata), every if plan.pilot else named, plan.is_watched
        )
        design.known = _count(tallies, plan.with_time_share(_COUNT_SHARE))
        share = _SENT_AGAIN if plan.pilot else _SENT_SHARE
        design.size = min(design.size, int(share * max(design.known.rows.total(), _LARGE_TABLE)))
    draws = stream.map(partial(_draw, strata, design, stream.take), every, plan.is_watched)
    if not (sample := collect(draws, design, plan, stream)):
        return rows_in_memory(stream.head.data, y, sample_weight)  # which says that there are none
    if not len(sample.rows):
        raise ValueError(NO_WEIGHT)
    source, labels, _, groups = split_off(open_source(sample.frame), y, sample_weight, groups)
    # The batches may lack the metadata that says what a pandas index is.
    source = source.without(set(stream.head.index_names).intersection(source.names))
    numbers = sample.consecutive_rows()
    whole = None if sample.was_cut_short else table
    return LabelledRows(
        source,
        labels,
        sample.weights,
        groups,
        numbers,
        sample.expansion,
        whole,
        categories,
        ranges.ranges,
    )
