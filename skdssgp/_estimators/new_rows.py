"""Reading labelled rows for a model that is fitted already, for a scorecard or a refit."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from numpy.typing import NDArray

from .._additive.refitting import Refit
from .._data import Source, TableReader, match_columns
from .._data.groups import read_groups
from .._data.streams import LabelledRows, SamplingPlan, labelled_rows
from .._data.targets import Targets
from .._data.weights import class_totals
from .._model.state import FittedState
from .._training.parallel.pool import n_threads
from .._training.preprocessing.problem import TrainingSet
from .._utils.validation import check_number
from .base import BaseGPEstimator, Labelled
from .start import count_classes

State = TypeVar("State", bound=FittedState)


def read_rows(
    estimator: BaseGPEstimator,
    given: Labelled,
    classes: NDArray[Any] | None,
    match: Callable[[Source], Source],
) -> tuple[LabelledRows, Targets]:
    """Return some rows, or a sample of many, as an estimator weighs them.

    ``classes`` are empty for a regressor, and None for two that are not known yet.
    """
    n_classes = count_classes(classes)
    plan = SamplingPlan(
        is_regression=n_classes == 0,
        n_strata=max(n_classes, 1),
        seed=(0,),
        max_time=math.inf,
        deadline=math.inf,
        report=None,
        max_samples=estimator.max_samples,
        n_threads=n_threads(estimator.n_jobs),
    )
    rows = labelled_rows(*given, plan=plan, match=match)
    return rows, estimator._read_targets(rows, classes, subject="y")


def training_set(
    estimator: BaseGPEstimator, reader: TableReader, rows: LabelledRows, targets: Targets
) -> TrainingSet:
    """Return the rows as the reader of a fitted model gives them."""
    source = rows.source
    weighted = source if targets.rows is None else source.take(targets.rows)
    table = replace(reader.read(weighted), expansion=rows.expansion)
    data = TrainingSet(table, targets.y, targets.weights, sample_weight=targets.sample_weight)
    groups = read_groups(rows.groups, source.n_rows, targets.rows)
    return estimator._with_groups(data, estimator._repeats(rows, targets), groups)


def read_refit(
    estimator: BaseGPEstimator, state: FittedState, given: Labelled, prior_rows: Any
) -> Refit:
    """Return the rows on which a fitted state is to be refitted under an estimator's loss."""
    if prior_rows is not None:
        check_number("prior_rows", prior_rows, 0, math.inf)
    model = state.model
    used = model.listed_columns

    def match(source: Source) -> Source:
        return match_columns(source, model.columns, model.naming, type(estimator).__name__, used)

    rows, targets = read_rows(estimator, given, state.classes, match)
    reader = TableReader(model.columns, used)
    data = training_set(estimator, reader, rows, targets)
    reader.warn()
    indices = [0]
    if model.classes:
        is_present = class_totals(data.y, data.weights, len(model.classes)) > 0
        if is_present.sum() < 2:
            raise ValueError("A refit needs weight on at least two classes.")
        indices = [k for k in model.class_indices if is_present[k]]
    return Refit(data, rows.whole, partial(estimator._loss, indices=indices), prior_rows)


def as_refitted(state: State, refit: Refit) -> State:
    """Return a refitted state with a record of how many rows it was refitted on."""
    table = refit.data.table
    provenance = {**state.provenance, "Refitted on rows": f"{table.n_represented:,}"}
    return replace(state, n_rows=table.n_rows, provenance=provenance)
