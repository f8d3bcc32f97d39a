"""Writing a fitted state as dicts, lists, text and numbers. The keys are the file format."""

import json
import math
from dataclasses import replace
from typing import Any

from ..._model.bands import ScoreBands
from ..._model.features import CategoryFeature, Feature, MissingFeature
from ..._model.model import DecisionFunction, Stage
from ..._model.program import Program
from ..._model.state import (
    NO_POPULATION,
    ChainState,
    Description,
    FittedState,
    FrontFormula,
    WarmStartState,
)
from ..._utils.typing import Records
from .cards import write_card

Plain = dict[str, Any]


def _feature(feature: Feature) -> Plain:
    if isinstance(feature, MissingFeature):
        return {"kind": "missing", "column": feature.column}
    if isinstance(feature, CategoryFeature):
        return {"kind": "category"} | _fields(
            feature, "column", "values", "missing", "unseen", "shares"
        )
    return {"kind": "numeric"} | _fields(
        feature, "column", "fill", "low", "high", "centre", "scale"
    )


def _fields(record: Any, *names: str) -> Plain:
    """Return those attributes of a record that are stored under their own names."""
    return {name: getattr(record, name) for name in names}


def _programs(programs: tuple[Program, ...]) -> list[Any]:
    return [
        [[op.name.lower(), *operands] for op, *operands in program.instructions]
        for program in programs
    ]


def _function(function: DecisionFunction) -> Plain:
    return {
        "features": [_feature(feature) for feature in function.features],
        "programs": _programs(function.programs),
        "weights": function.weights,
        "bias": function.intercept,
        "vote": function.vote,
        "summaries": function.summaries,
        "calibration": function.calibration and _fields(function.calibration, "knots", "scores"),
    }


def _warm_start(start: WarmStartState) -> Plain:
    chain = None
    if isinstance(start, ChainState):
        chain = {
            "survivors": _programs(start.survivors),
            "end": start.best_layer,
            "loss": start.loss,
        }
    return {
        "class_index": start.class_index,
        "features": [_feature(feature) for feature in start.features],
        "programs": _programs(start.programs),
        "chain": chain,
    }


def _bands(bands: ScoreBands | None) -> Plain | None:
    return _fields(bands, "edges", "shares") if bands else None


def _stage(stage: Stage) -> Plain:
    return {
        "weights": stage.weights,
        "loss": None if math.isnan(stage.loss) else stage.loss,
        "error": None if math.isnan(stage.error) else stage.error,
        "importances": stage.importances,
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
        "importances": formula.importances,
        "bands": _bands(formula.bands),
        "description": formula.description and _description(formula.description),
    }


def _records(columns: Records) -> Plain:
    return {name: values.tolist() for name, values in columns.items()}


def write_state(state: FittedState) -> Plain:
    """Return the stored form of a fitted state."""
    model = state.model
    dtype = state.classes.dtype
    functions = list(model.functions)
    if model.shared:
        # Shared terms are stored only with the first class.
        functions[1:] = [
            replace(function, features=(), programs=(), summaries=()) for function in functions[1:]
        ]
    card = None
    if model.card:
        card = write_card(model.card) | _fields(state, "counts", "events")
    # The format has the fields of every trainer's state. Those that this one lacks are empty.
    found = getattr(state, "found", range(0))
    population = getattr(state, "population", NO_POPULATION)
    fields = {
        "columns": [
            {
                "name": column.name,
                "categories": column.categories,
                "kind": column.kind.value,
                "order": column.order,
            }
            for column in model.columns
        ],
        "naming": model.naming.value,
        "classes": model.classes,
        "event": model.event,
        "class_type": "str" if dtype.kind == "U" else dtype.name,
        "scorers": [_function(function) for function in functions],
        "link": model.link.value,
        **_fields(model, "shared", "is_sum_of_terms", "has_offset", "max_score"),
        "card": card,
        "constraints": _fields(
            model.constraints,
            "rising",
            "falling",
            "turns",
            "special_codes",
            "groups",
            "max_columns",
            "max_terms",
            "min_support",
        ),
        "quantiles": model.quantiles,
        "bands": _bands(model.bands),
        "provenance": list(state.provenance.items()),
        "importances": state.importances,
        "stages": [_stage(stage) for stage in getattr(state, "stages", ())],
        "found": [found.start, found.stop],
        "front": [_front_formula(formula) for formula in getattr(state, "front", ())],
        "lineages": [_warm_start(start) for start in state.warm_starts],
        "population": {
            "lineage": population.place,
            "programs": _programs(population.programs),
            "fitness": population.fitness,
        },
        "n_fits": state.n_fits,
        "n_rows": state.n_rows,
        "runs": _records(state.records.runs),
        "history": _records(state.records.history),
        "hardness": _records(state.records.hardness),
    }
    # This turns every tuple into a list, so that a pickle holds just what a file does.
    return json.loads(json.dumps(fields))
