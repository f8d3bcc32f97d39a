"""What scikit-learn's scalers, ``SimpleImputer`` and ``ColumnTransformer`` do to each column."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils.validation import check_is_fitted

from ..._model.categories import is_missing

_SUPPORTED = StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler, SimpleImputer


class Reading(NamedTuple):
    """A step's output column: ``(clip(x, low, high) - centre) / scale``.

    ``x`` is a raw column, with ``fill`` for missing cells unless that is None; or with ``is_flag``,
    1 where the column is missing and else 0.
    """

    column: int
    is_flag: bool = False
    fill: Any = None
    low: float = -math.inf
    high: float = math.inf
    centre: float = 0.0
    scale: float = 1.0

    @property
    def is_scaled(self) -> bool:
        return (self.low, self.high, self.centre, self.scale) != (-math.inf, math.inf, 0, 1)

    def raw(self, value: float) -> float:
        """Return the ``x`` that gives a value."""
        return value * self.scale + self.centre

    def scaled(self, centre: float, scale: float, low: float, high: float) -> "Reading":
        """Return the reading less a centre, over a scale, and then clipped."""
        scaled = self._replace(centre=self.raw(centre), scale=self.scale * scale)
        return scaled._replace(
            low=max(self.low, scaled.raw(low)), high=min(self.high, scaled.raw(high))
        )


def _changes_nothing(step: Any) -> bool:
    """Return whether a step passes new rows on as they are. A sampler acts only in a fit."""
    if isinstance(step, FunctionTransformer):
        return step.func is None
    return step in (None, "passthrough") or hasattr(step, "fit_resample")


def supported_steps(steps: Sequence[tuple[str, Any]]) -> Iterator[Any]:
    """Yield a pipeline's fitted transformers, and refuse by name any that an export cannot hold."""
    for name, step in steps:
        while isinstance(step, FrozenEstimator):
            step = step.estimator
        if isinstance(step, Pipeline):
            yield from supported_steps(step.steps)
        elif isinstance(step, ColumnTransformer):
            check_is_fitted(step)
            if step.transformer_weights:
                raise ValueError(
                    f"The step {name!r} has transformer_weights, which cannot be exported."
                )
            yield step
        elif type(step) in _SUPPORTED:
            check_is_fitted(step)
            marker = getattr(step, "missing_values", None)
            if not is_missing(marker):
                raise ValueError(
                    f"The step {name!r} (SimpleImputer) takes {marker!r} as missing, which cannot "
                    "be exported. Turn those cells into NaN first."
                )
            yield step
        elif not _changes_nothing(step):
            raise TypeError(
                f"The step {name!r} ({type(step).__name__}) cannot be exported. A Pipeline may "
                f"have only {', '.join(kind.__name__ for kind in _SUPPORTED)}, a ColumnTransformer "
                "of those and of 'passthrough', and samplers before the model."
            )


def _scaling(scaler: Any) -> tuple[Any, Any, tuple[float, float]]:
    """Return a scaler's centres, its scales, and the range of what it is to give."""
    if isinstance(scaler, MinMaxScaler):
        low, high = scaler.feature_range
        spans = scaler.data_range_
        # From the spans where they are not zero, so that whole numbers stay exact.
        is_exact = np.isclose(spans * scaler.scale_, high - low)
        scales = np.where(is_exact, spans / (high - low), 1 / scaler.scale_)
        return scaler.data_min_ - low * scales, scales, (low, high)
    centres = 0.0
    if isinstance(scaler, StandardScaler) and scaler.with_mean:
        centres = scaler.mean_
    elif isinstance(scaler, RobustScaler) and scaler.with_centering:
        centres = scaler.center_
    scales = 1.0 if scaler.scale_ is None else scaler.scale_
    return centres, scales, (-1.0, 1.0)


def _imputed(imputer: SimpleImputer, readings: Sequence[Reading]) -> Iterator[Reading]:
    for reading, fill in zip(readings, imputer.statistics_.tolist(), strict=True):
        if is_missing(fill):  # The imputer drops a column that was empty.
            continue
        if reading.fill is not None:  # An earlier imputer has left nothing to fill.
            yield reading
            continue
        if reading.is_scaled:
            fill = reading.raw(fill)
            if not reading.low <= fill <= reading.high:
                raise ValueError(
                    "SimpleImputer cannot be exported with a fill that a scaler would clip."
                )
        yield reading._replace(fill=fill)
    if imputer.add_indicator:
        for k in imputer.indicator_.features_:
            yield Reading(readings[k].column, is_flag=True, fill=0.0)


def _places(splitter: ColumnTransformer, transformer: Any, columns: Any) -> list[int]:
    """Return the places of the columns that one part of a ``ColumnTransformer`` reads."""
    if hasattr(splitter, "feature_names_in_") and hasattr(transformer, "feature_names_in_"):
        names = splitter.feature_names_in_.tolist()
        return [names.index(name) for name in transformer.feature_names_in_]
    return np.atleast_1d(np.arange(splitter.n_features_in_)[columns]).tolist()


def _side_by_side(splitter: ColumnTransformer, readings: Sequence[Reading]) -> Iterator[Reading]:
    taken = set[int]()
    for name, transformer, columns in splitter.transformers_:
        outputs = splitter.output_indices_[name]
        if outputs.start == outputs.stop:
            continue
        steps = list(supported_steps([(name, transformer)]))
        places = _places(splitter, transformer, columns)
        if not taken.isdisjoint(places):
            raise ValueError(
                f"The part {name!r} of a ColumnTransformer reads a column that another part reads "
                "too, which cannot be exported."
            )
        taken.update(places)
        part = [readings[place] for place in places]
        for step in steps:
            part = after_step(step, part)
        yield from part


def after_step(step: Any, readings: Sequence[Reading]) -> list[Reading]:
    """Return the output columns of one of `supported_steps`, given its input columns."""
    if isinstance(step, ColumnTransformer):
        return list(_side_by_side(step, readings))
    if isinstance(step, SimpleImputer):
        return list(_imputed(step, readings))
    centres, scales, ends = _scaling(step)
    low, high = ends if getattr(step, "clip", False) else (-math.inf, math.inf)
    # A column that was empty has NaN for both.
    centres = np.broadcast_to(np.nan_to_num(centres), len(readings)).tolist()
    scales = np.broadcast_to(np.nan_to_num(scales, nan=1.0), len(readings)).tolist()
    return [
        reading.scaled(centre, scale, low, high)
        for reading, centre, scale in zip(readings, centres, scales, strict=True)
    ]
