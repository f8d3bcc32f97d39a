"""Folding a pipeline's steps into the features of its model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._model.bins import Groups
from ..._model.card import Card, Characteristic
from ..._model.categories import MISSING
from ..._model.constraints import orders_of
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


def _numeric(f: NumericFeature, own: Reading) -> Feature:
    low, high = (
        min(max(own.raw(end), own.low, -1.7e308), own.high, 1.7e308) for end in (f.low, f.high)
    )
    centre = own.raw(f.centre)
    scale = own.scale * f.scale
    if own.is_flag:
        return MissingFeature(
            own.column, *((min(max(x, low), high) - centre) / scale for x in (0, 1))
        )
    fill = own.raw(f.fill) if own.fill is None else float(own.fill)
    return NumericFeature(own.column, fill, low, high, centre, scale)


def _categorical(f: CategoryFeature, own: Reading, column: Column) -> Feature:
    if own.is_scaled or own.is_flag:
        raise ValueError(
            f"Column {column.name!r} is categorical to the model, but a step of the Pipeline has "
            "scaled or made it, which cannot be exported."
        )
    code = column.index.code(own.fill)
    missing = f.missing if code == MISSING else f.values[code] if code >= 0 else f.unseen
    return replace(f, column=own.column, missing=missing)


def _on_raw_column(f: Feature, own: Reading, column: Column, raw: Column) -> Feature:
    """Return the feature that gives on a raw column what ``f`` gives on the steps' output."""
    if isinstance(f, CategoryFeature):
        return _categorical(f, own, column)
    if isinstance(f, MissingFeature):
        new: Any = replace(
            f, column=own.column, missing=f.missing if own.fill is None else f.present
        )
    else:
        new = _numeric(f, own)
    if raw.categories is None:
        return new
    return CategoryFeature(
        own.column, (new.present,) * len(raw.categories), new.missing, new.present
    )


def _raw_quantiles(model: Model, readings: Sequence[Reading], width: int) -> tuple[Any, ...]:
    """Return the quantiles in raw units. Imputed cells count as missing only if flagged."""
    quantiles: list[Any] = [()] * width
    for own, cells in zip(readings, model.quantiles, strict=False):
        if not own.is_flag:
            quantiles[own.column] = tuple(None if x is None else own.raw(x) for x in cells)
        elif cells:  # flags come after the columns
            values = quantiles[own.column] or (0.0,) * len(cells)
            n_missing = sum(own.raw(x or 0.0) > 0.5 for x in cells)
            fills = [r.fill for r in readings if r.column == own.column and not r.is_flag]
            fill = next((x for x in fills if isinstance(x, int | float)), 0.0)
            nearest = sorted(values, key=lambda x: 0 if x is None else abs(x - fill))
            quantiles[own.column] = (None,) * n_missing + tuple(nearest[n_missing:])
    return tuple(quantiles) if model.quantiles else ()


def _imputed(model: Model, readings: Sequence[Reading]) -> Iterator[tuple[int, float]]:
    """Yield each raw column whose missing cells the model never saw, and the cell that they got."""
    pairs = zip(readings, model.quantiles, strict=False)
    flagged = {own.column for own, cells in pairs if own.is_flag and cells}
    for own, column in zip(readings, model.columns, strict=True):
        if own.fill is not None and not own.is_flag and own.column not in flagged:
            code = own.fill if column.categories is None else max(column.index.code(own.fill), -1)
            yield own.column, float(code)


def _check_imputed(model: Model, readings: Sequence[Reading]) -> None:
    """Raise if missing cells have passed an imputer, since an export has only one kind of them."""
    for f in (f for function in model.functions for f in function.features):
        if model.quantiles:
            has_met_missing = None in model.quantiles[f.column]
        else:
            has_met_missing = isinstance(f, MissingFeature) or (
                isinstance(f, CategoryFeature) and f.missing not in (0, f.unseen)
            )
        if has_met_missing and readings[f.column].fill is not None:
            raise unfilled_none(model.columns[f.column].name)


def unfilled_none(name: str) -> ValueError:
    """Return the error for a column in which an imputer leaves None as it is."""
    return ValueError(
        f"Column {name!r} has None, which SimpleImputer leaves as it is, but which an export could "
        "not tell from NaN. Turn it into NaN, or drop the imputer: the model needs none."
    )


def _raw_characteristic(c: Characteristic, own: Reading, column: Column) -> Characteristic:
    """Return the bins and points of a raw column, given those of a step's output."""
    bins = replace(c.bins, column=own.column)
    (*present, missing) = c.points
    if isinstance(bins, Groups):
        code = column.index.code(own.fill)
        if code != MISSING:
            missing = present[bins.places(np.array([max(code, -1)]))[0]]
        return Characteristic(bins, (*present, missing))
    bins = replace(
        bins, edges=tuple(edge._replace(value=own.raw(edge.value)) for edge in bins.edges)
    )
    if own.is_flag:
        on_flag = tuple(present[place] for place in bins.places(np.array([0.0, 1.0])))
        return Characteristic(replace(bins, edges=()), on_flag)
    if own.fill is not None:
        missing = present[bins.places(np.array([float(own.fill)]))[0]]
    return Characteristic(bins, (*present, missing))


def _raw_card(model: Model, readings: Sequence[Reading], columns: Sequence[Column]) -> Card | None:
    """Return any card on the raw ``columns``. A missing flag's points go to its own column."""
    if not model.card:
        return None
    merged: dict[int, Characteristic] = {}
    for c in model.card.characteristics:  # flags come after the columns
        own = readings[c.bins.column]
        raw = _raw_characteristic(c, own, model.columns[c.bins.column])
        if own.is_flag:
            bins, points = merged.get(own.column) or Characteristic.blank(
                own.column, columns[own.column]
            )
            present, missing = raw.points
            raw = Characteristic(bins, (*(p + present for p in points[:-1]), points[-1] + missing))
        merged[own.column] = raw
    return replace(model.card, characteristics=tuple(merged.values()))


def behind_steps(model: Model, named_steps: Sequence[tuple[str, Any]]) -> Model:
    """Return the model that reads what a pipeline's first step does, and predicts as its last."""
    if not (steps := list(supported_steps(named_steps))):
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
    for own, column in zip(readings, model.columns, strict=True):
        if not own.is_flag:
            columns[own.column] = replace(column, name=names[own.column])

    def moved(f: Feature) -> Feature:
        own = readings[f.column]
        return _on_raw_column(f, own, model.columns[f.column], columns[own.column])

    def raw(indices: Iterable[int]) -> tuple[int, ...]:
        return tuple(readings[k].column for k in indices if not readings[k].is_flag)

    limits = model.constraints
    return replace(
        model,
        columns=tuple(columns),
        naming=Naming.NAMES if is_named else Naming.NONE,
        functions=tuple(
            replace(f, features=tuple(map(moved, f.features))) for f in model.functions
        ),
        constraints=limits._replace(
            rising=raw(limits.rising),
            falling=raw(limits.falling),
            turns=tuple(
                turn._replace(column=own.column, value=own.raw(turn.value))
                for turn in limits.turns
                if not (own := readings[turn.column]).is_flag
            ),
            special_codes=tuple(
                (readings[k].column, readings[k].raw(value))
                for k, value in limits.special_codes
                if not readings[k].is_flag
            ),
            groups=tuple(map(raw, limits.groups)),
            orders=orders_of(columns),
        ),
        card=_raw_card(model, readings, columns),
        imputed=tuple(_imputed(model, readings)),
        quantiles=_raw_quantiles(model, readings, width),
        required_columns=raw(k for k in model.required_columns if readings[k].fill is None),
    )
