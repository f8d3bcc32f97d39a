"""Writing a fitted state as dicts, lists, text and numbers. The keys are the file format."""

import math
from dataclasses import replace
from typing import Any

from ..._model.bands import ScoreBands
from ..._model.constraints import Constraints
from ..._model.features import CategoryFeature, Feature, MissingFeature
from ..._model.model import DecisionFunction, Stage
from ..._model.program import Program
from ..._model.state import (
    NO_POPULATION,
    CardState,
    CascadeState,
    ChainState,
    Description,
    FittedState,
    FrontFormula,
    LastPopulation,
    SumState,
    SymbolicState,
    WarmStartState,
)
from ..._utils.typing import Records
from .cards import write_card

Plain = dict[str, Any]


def _feature(f: Feature) -> Plain:
    if isinstance(f, MissingFeature):
        return {"kind": "missing", "column": f.column}
    if isinstance(f, CategoryFeature):
        values = {"values": list(f.values), "missing": f.missing, "unseen": f.unseen}
        return {"kind": "category", "column": f.column, **values, "shares": list(f.shares)}
    numbers = {"fill": f.fill, "low": f.low, "high": f.high, "centre": f.centre, "scale": f.scale}
    return {"kind": "numeric", "column": f.column, **numbers}


def _programs(programs: tuple[Program, ...]) -> list[Any]:
    return [[[op.name.lower(), *rest] for op, *rest in p.instructions] for p in programs]


def _function(function: DecisionFunction) -> Plain:
    calibration = function.calibration
    return {
        "features": [_feature(f) for f in function.features],
        "programs": _programs(function.programs),
        "weights": list(function.weights),
        "bias": function.intercept,
        "vote": function.vote,
        "summaries": [[*own[:-1], list(own.fingerprint)] for own in function.summaries],
        "calibration": calibration
        and {"knots": list(calibration.knots), "scores": list(calibration.scores)},
    }


def _warm_start(start: WarmStartState) -> Plain:
    plain = {
        "class_index": start.class_index,
        "features": [_feature(f) for f in start.features],
        "programs": _programs(start.programs),
    }
    if not isinstance(start, ChainState):
        return plain | {"chain": None}
    chain = {"survivors": _programs(start.survivors), "end": start.best_layer, "loss": start.loss}
    return plain | {"chain": chain}


def _population(population: LastPopulation) -> Plain:
    place, programs, fitness = population
    return {"lineage": place, "programs": _programs(programs), "fitness": list(fitness)}


def _bands(bands: ScoreBands | None) -> Plain | None:
    return {"edges": list(bands.edges), "shares": list(bands.shares)} if bands else None


def _stage(stage: Stage) -> Plain:
    return {
        "weights": [list(own) for own in stage.weights],
        "loss": None if math.isnan(stage.loss) else stage.loss,
        "error": None if math.isnan(stage.error) else stage.error,
        "importances": list(stage.importances),
        "bands": _bands(stage.bands),
    }


def _description(description: Description) -> Plain:
    constants = [
        [name, category, value, error if math.isfinite(error) else None]
        for name, category, value, error in description.constants
    ]
    return description._asdict() | {"constants": constants}


def _front_formula(formula: FrontFormula) -> Plain:
    return {
        "scorer": _function(formula.function),
        "loss": formula.loss,
        "importances": list(formula.importances),
        "bands": _bands(formula.bands),
        "description": formula.description and _description(formula.description),
    }


def _constraints(limits: Constraints) -> Plain:
    return {
        "rising": list(limits.rising),
        "falling": list(limits.falling),
        "turns": [list(turn) for turn in limits.turns],
        "special_codes": [list(code) for code in limits.special_codes],
        "groups": [list(group) for group in limits.groups],
        "max_columns": limits.max_columns,
        "max_terms": limits.max_terms,
        "min_support": limits.min_support,
    }


def _records(columns: Records) -> Plain:
    return {name: values.tolist() for name, values in columns.items()}


def write_state(state: FittedState) -> Plain:
    """Return the stored form of a fitted state."""
    model = state.model
    dtype = state.classes.dtype
    stages = state.stages if isinstance(state, SumState) else ()
    found = state.found if isinstance(state, SumState) else range(0)
    front = state.front if isinstance(state, SymbolicState) else ()
    card = model.card and write_card(model.card)
    if card and isinstance(state, CardState):
        card |= {"counts": list(state.counts), "events": list(state.events)}
    return {
        "columns": [
            {
                "name": column.name,
                "categories": None if column.categories is None else list(column.categories),
                "kind": column.kind.value,
                "order": list(column.order),
            }
            for column in model.columns
        ],
        "naming": model.naming.value,
        "classes": list(model.classes),
        "event": model.event,
        "class_type": "str" if dtype.kind == "U" else dtype.name,
        "scorers": [
            _function(
                replace(f, features=(), programs=(), summaries=()) if k and model.shared else f
            )
            for k, f in enumerate(model.functions)
        ],
        "link": model.link.value,
        "shared": model.shared,
        "is_sum_of_terms": model.is_sum_of_terms,
        "has_offset": model.has_offset,
        "max_score": model.max_score,
        "card": card,
        "constraints": _constraints(model.constraints),
        "quantiles": [list(own) for own in model.quantiles],
        "bands": _bands(model.bands),
        "provenance": [list(pair) for pair in state.provenance.items()],
        "importances": list(state.importances),
        "stages": [_stage(stage) for stage in stages],
        "found": [found.start, found.stop],
        "front": [_front_formula(formula) for formula in front],
        "lineages": [_warm_start(start) for start in state.warm_starts],
        "population": _population(
            state.population if isinstance(state, CascadeState | SumState) else NO_POPULATION
        ),
        "n_fits": state.n_fits,
        "n_rows": state.n_rows,
        "runs": _records(state.records.runs),
        "history": _records(state.records.history),
        "hardness": _records(state.records.hardness),
    }
