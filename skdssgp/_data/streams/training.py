"""The rows that a fit learns from: a table as it is, or a sample of one that is lazy or large."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from ..._utils.typing import Floats, Indices
from .. import Source, checked_for_training, declared_categorical, open_source
from ..groups import read_groups
from ..targets import read_labels
from ..weights import NO_WEIGHT, read_weights
from .categories import CategoryTally
from .difficulty import with_difficulty
from .labels import named_columns, split_features
from .opening import open_stream
from .sampling import BatchResult, SamplingDesign, SamplingPlan, collect
from .strata import Strata
from .stream import LocalStream
from .tally import Tally
from .whole import LazyTable, TableInMemory, WholeTable

# The share of max_time that reading the table may take.
_PASS_SHARE = 0.5
# The share of that for the first pass on Dask, which only counts the strata.
_COUNT_SHARE = 0.3
# The largest share of a table that leaves Dask's workers as a sample, and as a second sample of
# hard rows. Both may cross the network twice, by way of the scheduler.
_SENT_SHARE = 0.04
_SENT_AGAIN = 0.008
# A table of fewer rows than this may send as many rows as one of this length.
_LARGE_TABLE = 10_000_000
# A numeric matrix is read in place if it has no more than this many cells per second of max_time.
_CELLS_PER_SECOND = 2**26
# Beside its cells, a row costs as much time as this many cells.
_ROW_COST = 20
# The rows of a batch, when a table in memory is sampled.
_BATCH_ROWS = 2**15


class LabelledRows(NamedTuple):
    """Rows with their labels, weights and groups, all unchecked.

    If they were drawn from the user's table, ``numbers`` are their positions in it, and ``extent``
    has the ranges of its numeric columns on all its rows. If they are only a sample, ``expansion``
    is how many rows each stands for, ``whole`` is the table, and ``categories`` are counted on all
    its rows. The last two are left out where ``max_samples`` forbids learning from all the rows.
    """

    source: Source
    y: Any
    sample_weight: Any
    groups: Any = None
    numbers: Indices | None = None
    expansion: Floats | None = None
    whole: WholeTable | None = None
    categories: CategoryTally = CategoryTally()
    extent: Mapping[int, tuple[float, float]] = MappingProxyType({})


def rows_in_memory(X: Any, y: Any, sample_weight: Any, groups: Any = None) -> LabelledRows:
    """Return all the rows of a table in memory."""
    source, y, sample_weight, groups = split_features(open_source(X), y, sample_weight, groups)
    return LabelledRows(checked_for_training(source), y, sample_weight, groups)


def labelled_rows(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    plan: SamplingPlan,
    match: Callable[[Source], Source],
    categorical_features: Any = None,
) -> LabelledRows:
    """Return the rows of any table to learn from. ``match`` orders its columns, or refuses them."""
    plan = plan.with_time_share(_PASS_SHARE)
    if stream := open_stream(X):
        stream.n_threads = plan.n_threads
        named = named_columns(stream.head, y, sample_weight, groups, is_lazy=True)
        # The columns are matched now, so that wrong ones are refused before the pass.
        layout = match(stream.head.without([*named, *stream.head.index_names]))
        n_columns = len(set(stream.head.names) - {y, sample_weight})
        design = _design(layout, categorical_features, plan, n_columns)
        rows = _from_stream(LazyTable(stream, layout, y, sample_weight), groups, plan, design)
        rows = rows._replace(source=match(checked_for_training(rows.source)))
    else:
        rows = rows_in_memory(X, y, sample_weight, groups)
        source = match(rows.source)
        rows = rows._replace(source=source)
        if _needs_sampling(source, plan):
            design = _design(source, categorical_features, plan, len(source.names))
            rows = _from_memory(rows, plan, design)
    if rows.expansion is None or round(rows.expansion.sum()) > (plan.max_samples or math.inf):
        return rows._replace(whole=None, categories=CategoryTally())
    return rows


def _design(
    source: Source, categorical_features: Any, plan: SamplingPlan, n_columns: int
) -> SamplingDesign:
    """Return the design of a pass that counts any categories, and finds the other columns' ranges.

    The sample will hold ``n_columns`` columns.
    """
    declared = declared_categorical(source, categorical_features)
    columns = range(len(source.names))
    categories = CategoryTally(k for k in columns if k in declared or source.has_text_type(k))
    return SamplingDesign(
        size=plan.size(n_columns),
        seed=plan.seed,
        layout=replace(source, data=None),
        categories=categories,
        ranges={k: (np.nan, np.nan) for k in columns if k not in categories.columns},
    )


def _needs_sampling(source: Source, plan: SamplingPlan) -> bool:
    """Return whether a table in memory is too large to copy, or to read in place in the time."""
    if source.n_rows <= plan.size(len(source.names)):
        return False
    if not source.is_numeric_matrix or source.n_rows > (plan.max_samples or math.inf):
        return True
    return source.data.size + _ROW_COST * source.n_rows > _CELLS_PER_SECOND * plan.max_time


def _from_memory(rows: LabelledRows, plan: SamplingPlan, design: SamplingDesign) -> LabelledRows:
    """Return a sample of a table in memory."""
    source = rows.source
    n_rows = source.n_rows
    y = nw.from_native(rows.y, series_only=True, pass_through=True)
    if not (isinstance(y, nw.Series) and len(y) == n_rows):
        y = read_labels(rows.y, n_rows)
    weights = read_weights(rows.sample_weight, n_rows)
    table = TableInMemory(source, y, weights, plan.n_threads)

    def draw(start: int) -> BatchResult:
        batch = table.batch(slice(start, min(start + _BATCH_ROWS, n_rows)))
        strata = Strata.of(batch.y, batch.weights, plan.is_regression)
        if plan.pilot:
            strata = with_difficulty(strata, batch.source, plan.pilot)
        return design.draw(strata, start, batch.source)

    # The order is random, so that a pass that is cut short has read a fair sample.
    starts = np.random.default_rng(0).permutation(range(0, n_rows, _BATCH_ROWS))
    sample = collect(map(draw, starts.tolist()), design, plan)
    assert sample
    return LabelledRows(
        source=source.take(sample.rows),
        y=nw.to_native(y[sample.rows], pass_through=True),
        sample_weight=sample.weights,
        groups=read_groups(rows.groups, n_rows, sample.rows),
        numbers=sample.rows,
        expansion=sample.expansion,
        whole=None if sample.was_cut_short else table,
        categories=design.categories,
        extent=design.ranges,
    )


def _count(tallies: Iterator[Tally], plan: SamplingPlan) -> Tally:
    """Return the sum of the batches' tallies, or of as many as there is time for."""
    total = Tally()
    for tally in tallies:
        total += tally
        plan.show(total.rows.total())
        if plan.is_over(total):
            break
    return total


def _from_stream(
    table: LazyTable, groups: str | None, plan: SamplingPlan, design: SamplingDesign
) -> LabelledRows:
    """Return a sample of a lazy table."""
    stream, _, y, sample_weight = table
    # The functions below may be sent to workers, so they must not hold the stream or the plan.
    is_regression = plan.is_regression
    pilot = plan.pilot
    take = stream.take

    def strata_of(batch: Source) -> Strata:
        features, labels, weights = split_features(batch, y, sample_weight)
        strata = Strata.of(labels, weights, is_regression)
        return with_difficulty(strata, features, pilot) if pilot else strata

    def tally(batch: Source, start: int) -> Tally:
        return Tally.of(strata_of(batch))

    def draw(batch: Source, start: int) -> BatchResult:
        return design.draw(strata_of(batch), start, batch, take)

    all_columns = range(len(stream.head.names))
    if not isinstance(stream, LocalStream):
        # Workers draw side by side, so they need the counts beforehand.
        targets = [k for k in all_columns if stream.head.names[k] in (y, sample_weight)]
        tallies = stream.map(tally, all_columns if pilot else targets, plan.is_watched)
        design.known = _count(tallies, plan.with_time_share(_COUNT_SHARE))
        share = _SENT_AGAIN if pilot else _SENT_SHARE
        design.size = min(design.size, int(share * max(design.known.rows.total(), _LARGE_TABLE)))
    sample = collect(stream.map(draw, all_columns, plan.is_watched), design, plan, stream)
    if not sample:
        # This raises the usual error for a table without rows.
        return rows_in_memory(stream.head.data, y, sample_weight)
    if not len(sample.rows):
        raise ValueError(NO_WEIGHT)
    source, labels, _, groups = split_features(open_source(sample.frame), y, sample_weight, groups)
    return LabelledRows(
        # The batches may lack the metadata that says what a pandas index is.
        source=source.without(set(stream.head.index_names).intersection(source.names)),
        y=labels,
        sample_weight=sample.weights,
        groups=groups,
        numbers=sample.consecutive_rows(),
        expansion=sample.expansion,
        whole=None if sample.was_cut_short else table,
        categories=design.categories,
        extent=design.ranges,
    )
