"""Folding a pipeline's steps into the features of its model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._model.bins import Groups
from ..._model.card import Card, Characteristic
from ..._model.categories import MISSING
from ..._model.constraints import Constraints, Turn, orders_of
from ..._model.features import (
    CategoryFeature,
    Column,
    Feature,
    MissingFeature,
    Naming,
    NumericFeature,
)
from ..._model.model import Model
from .steps import Reading, after_step, supported_steps

# A column's bounds must be finite, and this is about the largest float.
_LARGEST = 1.7e308


def _clipped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def _numeric(feature: NumericFeature, reading: Reading) -> NumericFeature | MissingFeature:
    least = max(reading.low, -_LARGEST)
    most = min(reading.high, _LARGEST)
    low = _clipped(reading.raw(feature.low), least, most)
    high = _clipped(reading.raw(feature.high), least, most)
    centre = reading.raw(feature.centre)
    scale = reading.scale * feature.scale
    if reading.is_flag:
        present, missing = ((_clipped(flag, low, high) - centre) / scale for flag in (0, 1))
        return MissingFeature(reading.column, present, missing)
    fill = reading.raw(feature.fill) if reading.fill is None else float(reading.fill)
    return NumericFeature(reading.column, fill=fill, low=low, high=high, centre=centre, scale=scale)


def _categorical(feature: CategoryFeature, reading: Reading, column: Column) -> Feature:
    if reading.is_scaled or reading.is_flag:
        raise ValueError(
            f"Column {column.name!r} is categorical to the model, but a step of the Pipeline has "
            "scaled or made it, which cannot be exported."
        )
    code = column.index.code(reading.fill)
    missing = feature.missing
    if code != MISSING:
        missing = feature.values[code] if code >= 0 else feature.unseen
    return replace(feature, column=reading.column, missing=missing)


def _on_raw_column(feature: Feature, reading: Reading, column: Column, raw: Column) -> Feature:
    """Return the feature that gives on a ``raw`` column what this gives on the steps' output."""
    if isinstance(feature, CategoryFeature):
        return _categorical(feature, reading, column)
    if isinstance(feature, MissingFeature):
        missing = feature.missing if reading.fill is None else feature.present
        moved: Any = MissingFeature(reading.column, feature.present, missing)
    else:
        moved = _numeric(feature, reading)
    if raw.categories is None:
        return moved
    # The feature flags the missing cells of a column of categories.
    values = (moved.present,) * len(raw.categories)
    return CategoryFeature(reading.column, values, missing=moved.missing, unseen=moved.present)


def _raw_quantiles(model: Model, readings: Sequence[Reading], width: int) -> tuple[Any, ...]:
    """Return the quantiles in raw units. Imputed cells count as missing only if flagged."""
    if not model.quantiles:
        return ()
    quantiles: list[Any] = [()] * width
    fills = {reading.column: reading.fill for reading in readings if not reading.is_flag}
    for reading, cells in zip(readings, model.quantiles, strict=True):
        k = reading.column
        if not reading.is_flag:
            quantiles[k] = tuple(None if cell is None else reading.raw(cell) for cell in cells)
        elif cells:
            # A flag comes after its column, whose cells nearest to the fill were the missing ones.
            n_missing = sum(reading.raw(cell or 0.0) > 0.5 for cell in cells)
            fill = fills[k] if isinstance(fills.get(k), int | float) else 0.0
            values = quantiles[k] or (0.0,) * len(cells)
            nearest = sorted(values, key=lambda cell: 0 if cell is None else abs(cell - fill))
            quantiles[k] = (None,) * n_missing + tuple(nearest[n_missing:])
    return tuple(quantiles)


def _imputed(model: Model, readings: Sequence[Reading]) -> Iterator[tuple[int, float]]:
    """Yield each raw column whose missing cells the model never saw, and the cell that they got."""
    pairs = zip(readings, model.quantiles, strict=False)
    flagged = {reading.column for reading, cells in pairs if reading.is_flag and cells}
    for reading, column in zip(readings, model.columns, strict=True):
        if reading.fill is None or reading.is_flag or reading.column in flagged:
            continue
        cell = reading.fill
        if column.categories is not None:
            cell = max(column.index.code(cell), -1)
        yield reading.column, float(cell)


def _has_met_missing(model: Model, feature: Feature) -> bool:
    """Return whether a feature's column had missing cells in training."""
    if model.quantiles:
        return None in model.quantiles[feature.column]
    if isinstance(feature, CategoryFeature):
        return feature.missing not in (0, feature.unseen)
    return isinstance(feature, MissingFeature)


def _check_imputed(model: Model, readings: Sequence[Reading]) -> None:
    """Raise if missing cells have passed an imputer, since an export has only one kind of them."""
    for function in model.functions:
        for feature in function.features:
            if readings[feature.column].fill is not None and _has_met_missing(model, feature):
                raise unfilled_none(model.columns[feature.column].name)


def unfilled_none(name: str) -> ValueError:
    """Return the error for a column in which an imputer leaves None as it is."""
    return ValueError(
        f"Column {name!r} has None, which SimpleImputer leaves as it is, but which an export could "
        "not tell from NaN. Turn it into NaN, or drop the imputer: the model needs none."
    )


def _raw_characteristic(
    characteristic: Characteristic, reading: Reading, column: Column
) -> Characteristic:
    """Return the bins and points of a raw column, given those of a step's output."""
    bins = replace(characteristic.bins, column=reading.column)
    *present, missing = characteristic.points
    if isinstance(bins, Groups):
        code = column.index.code(reading.fill)
        if code != MISSING:
            missing = present[bins.places(np.array([max(code, -1)]))[0]]
        return Characteristic(bins, (*present, missing))
    edges = tuple(edge._replace(value=reading.raw(edge.value)) for edge in bins.edges)
    bins = replace(bins, edges=edges)
    if reading.is_flag:
        on_flag = tuple(present[place] for place in bins.places(np.array([0.0, 1.0])))
        return Characteristic(replace(bins, edges=()), on_flag)
    if reading.fill is not None:
        missing = present[bins.places(np.array([float(reading.fill)]))[0]]
    return Characteristic(bins, (*present, missing))


def _raw_card(model: Model, readings: Sequence[Reading], columns: Sequence[Column]) -> Card | None:
    """Return any card on the raw ``columns``. A missing flag's points go to its own column."""
    if not model.card:
        return None
    merged: dict[int, Characteristic] = {}
    for characteristic in model.card.characteristics:
        reading = readings[characteristic.bins.column]
        k = reading.column
        raw = _raw_characteristic(
            characteristic, reading, model.columns[characteristic.bins.column]
        )
        if reading.is_flag:  # A flag comes after its column.
            bins, points = merged.get(k) or Characteristic.blank(k, columns[k])
            if_present, if_missing = raw.points
            present = (bin_points + if_present for bin_points in points[:-1])
            raw = Characteristic(bins, (*present, points[-1] + if_missing))
        merged[k] = raw
    return replace(model.card, characteristics=tuple(merged.values()))


def _raw_constraints(
    constraints: Constraints, readings: Sequence[Reading], columns: Sequence[Column]
) -> Constraints:
    """Return the constraints on the raw ``columns``, without those on missing flags."""
    return constraints._replace(
        rising=_raw_indices(constraints.rising, readings),
        falling=_raw_indices(constraints.falling, readings),
        turns=tuple(
            Turn(readings[k].column, readings[k].raw(value), sign)
            for k, value, sign in constraints.turns
            if not readings[k].is_flag
        ),
        special_codes=tuple(
            (readings[k].column, readings[k].raw(value))
            for k, value in constraints.special_codes
            if not readings[k].is_flag
        ),
        groups=tuple(_raw_indices(group, readings) for group in constraints.groups),
        orders=orders_of(columns),
    )


def _raw_indices(indices: Iterable[int], readings: Sequence[Reading]) -> tuple[int, ...]:
    return tuple(readings[k].column for k in indices if not readings[k].is_flag)


def behind_steps(model: Model, named_steps: Sequence[tuple[str, Any]]) -> Model:
    """Return the model that predicts from a pipeline's input what this one does after its steps."""
    steps = list(supported_steps(named_steps))
    if not steps:
        return model
    width = steps[0].n_features_in_
    is_named = hasattr(steps[0], "feature_names_in_")
    names = steps[0].feature_names_in_.tolist() if is_named else [f"x{k}" for k in range(width)]
    readings = [Reading(k) for k in range(width)]
    for step in steps:
        readings = after_step(step, readings)
    if len(readings) > len(model.columns):
        # The fit has taken some columns by name, as its weights or its groups.
        by_name = dict(zip(steps[-1].get_feature_names_out(), readings, strict=True))
        readings = [by_name[column.name] for column in model.columns]
    _check_imputed(model, readings)
    columns = [Column(name) for name in names]
    for reading, column in zip(readings, model.columns, strict=True):
        if not reading.is_flag:
            columns[reading.column] = replace(column, name=names[reading.column])

    def moved(feature: Feature) -> Feature:
        reading = readings[feature.column]
        return _on_raw_column(
            feature, reading, model.columns[feature.column], columns[reading.column]
        )

    unfilled = (k for k in model.required_columns if readings[k].fill is None)
    return replace(
        model,
        columns=tuple(columns),
        naming=Naming.NAMES if is_named else Naming.NONE,
        functions=tuple(
            replace(function, features=tuple(map(moved, function.features)))
            for function in model.functions
        ),
        constraints=_raw_constraints(model.constraints, readings, columns),
        card=_raw_card(model, readings, columns),
        imputed=tuple(_imputed(model, readings)),
        quantiles=_raw_quantiles(model, readings, width),
        required_columns=_raw_indices(unfilled, readings),
    )
