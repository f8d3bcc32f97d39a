"""Finding the model inside a fitted meta-estimator."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..._data import Source, Table, match_columns, open_source, read_table
from ..._data.groups import read_groups
from ..._data.streams.labels import split_features
from ..._data.targets import Targets, read_targets, read_values
from ..._model.model import Link, Model
from ..._training.prediction.offset import Offset
from ..._utils.typing import Floats, Indices
from ..fitted import FittedEstimator, model_of
from .calibrating import calibrated_part, recalibrated
from .pipelines import behind_steps
from .thresholds import THRESHOLD_CLASSIFIERS, score_threshold, thresholded


class LabelledTable(NamedTuple):
    """Some rows, their values or the indices of their classes, their weights and any groups.

    ``source`` and ``targets`` are what they were read from.
    """

    table: Table
    y: NDArray[Any]
    weights: Floats
    groups: Indices | None
    source: Source
    targets: Targets


class Unwrapped(NamedTuple):
    """One of our estimators, and the model that predicts as whatever was wrapped around it."""

    estimator: Any
    model: Model

    def for_event(self, purpose: str) -> "Unwrapped":
        """Return the same with `Model.for_event`."""
        return self._replace(model=self.model.for_event(purpose))

    def read(self, X: Any, also: Sequence[int] = ()) -> Table:
        """Return ``X`` as a table with the columns that the model reads, and ``also`` these."""
        return self._table(open_source(X), also)

    def _table(self, source: Source, also: Sequence[int]) -> Table:
        model = self.model
        used = sorted({*model.used_columns, *also})
        name = type(self.estimator).__name__
        source = match_columns(source, model.columns, model.naming, estimator=name, needed=used)
        table = read_table(source, model.columns, used)
        if offset := Offset.of(model):
            offset.values(table)  # This refuses rows whose offset is undefined.
        return table

    def read_labelled(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> LabelledTable:
        """Return the rows that have weight. The last three arguments may be names of columns."""
        model = self.model
        source, y, sample_weight, groups = split_features(open_source(X), y, sample_weight, groups)
        table = self._table(source, model.listed_columns)
        if not table.n_rows:
            raise ValueError("X has no rows.")
        if model.link.is_regression:
            targets = read_values(y, sample_weight, table.n_rows)
        else:
            targets = read_targets(
                y, sample_weight, table.n_rows, class_weight=None, classes=self.estimator.classes_
            )
        # `Model.for_event` swaps the two classes if the first is the event.
        is_mirrored = model.classes != tuple(sorted(model.classes))
        if targets.rows is not None:
            table = table.take(targets.rows)
        given = targets.sample_weight
        return LabelledTable(
            table=table,
            y=1 - targets.y if is_mirrored else targets.y,
            weights=np.ones(table.n_rows) if given is None else given.astype(float),
            groups=read_groups(groups, source.n_rows, targets.rows),
            source=source,
            targets=targets,
        )


def innermost(wrapper: Any) -> Any:
    """Return what is inside any searches and ``FrozenEstimator``, which change no prediction."""
    name = type(wrapper).__name__
    if isinstance(wrapper, FrozenEstimator):
        return innermost(wrapper.estimator)
    if type(wrapper).__module__.startswith("sklearn.") and name.endswith("SearchCV"):
        check_is_fitted(wrapper)
        if not wrapper.refit:
            raise ValueError(f"{name} has no model, since it was fitted with refit=False.")
        return innermost(wrapper.best_estimator_)
    return wrapper


def unwrap(wrapper: Any) -> Unwrapped:
    """Return what a fitted estimator holds, or raise an error that names what is in the way."""
    wrapper = innermost(wrapper)
    name = type(wrapper).__name__
    if isinstance(wrapper, FittedEstimator):
        return Unwrapped(wrapper, model_of(wrapper))
    if isinstance(wrapper, Pipeline):
        estimator, model = unwrap(wrapper.steps[-1][1])
        return Unwrapped(estimator, behind_steps(model, wrapper.steps[:-1]))
    if isinstance(wrapper, THRESHOLD_CLASSIFIERS):
        estimator, model = unwrap(thresholded(wrapper))
        if model.link is not Link.LOGIT:
            raise ValueError(f"{name} needs a classifier of two classes.")
        threshold = score_threshold(wrapper, estimator.classes_)
        return Unwrapped(estimator, replace(model, threshold=threshold))
    if isinstance(wrapper, CalibratedClassifierCV):
        part = calibrated_part(wrapper)
        estimator, model = unwrap(part.estimator)
        return Unwrapped(estimator, recalibrated(model, part))
    raise TypeError(
        f"Expected a fitted estimator of skdssgp; got {name}. It may be inside a Pipeline, a "
        "search such as GridSearchCV, FrozenEstimator, FixedThresholdClassifier, "
        "TunedThresholdClassifierCV or CalibratedClassifierCV."
    )


def unwrap_sum(wrapper: Any, purpose: str) -> Unwrapped:
    """Return `unwrap` of a sum of terms, and refuse another model for this ``purpose``."""
    unwrapped = unwrap(wrapper)
    if not unwrapped.model.is_sum_of_terms:
        raise TypeError(
            f"{purpose} needs a sum of terms, but this {type(unwrapped.estimator).__name__} "
            "holds whole programs. Fit it again under the log loss, or use a boosted estimator."
        )
    return unwrapped
