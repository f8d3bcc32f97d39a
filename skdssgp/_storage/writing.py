"""From a fit to dicts, lists, text and numbers. The names here are the format: never change one."""

from typing import Any

from .._history.recorder import Columns
from .._model.features import CategoryFeature, Feature, MissingFeature
from .._model.model import Lineage, Scorer
from .._model.program import Program
from .._model.state import Fitted
from .._prediction.staged import Stage

Plain = dict[str, Any]


def _feature(f: Feature) -> Plain:
    if isinstance(f, MissingFeature):
        return {"kind": "missing", "column": f.column}
    if isinstance(f, CategoryFeature):
        values = {"values": list(f.values), "missing": f.missing, "unseen": f.unseen}
        return {"kind": "category", "column": f.column, **values}
    numbers = {"fill": f.fill, "low": f.low, "high": f.high, "centre": f.centre, "scale": f.scale}
    return {"kind": "numeric", "column": f.column, **numbers}


def _programs(programs: tuple[Program, ...]) -> list[Any]:
    return [[[op.name.lower(), *rest] for op, *rest in p.instructions] for p in programs]


def _scorer(scorer: Scorer) -> Plain:
    line = scorer.calibration
    return {
        "features": [_feature(f) for f in scorer.features],
        "programs": _programs(scorer.programs),
        "weights": list(scorer.weights),
        "bias": scorer.bias,
        "vote": scorer.vote,
        "calibration": line and {"knots": list(line.knots), "scores": list(line.scores)},
    }


def _lineage(lineage: Lineage) -> Plain:
    return {
        "class_index": lineage.target,
        "features": [_feature(f) for f in lineage.features],
        "programs": _programs(lineage.programs),
        "survivors": _programs(lineage.survivors),
        "end": lineage.end,
        "loss": lineage.loss,
    }


def _stage(stage: Stage) -> Plain:
    return {
        "weights": [list(own) for own in stage.weights],
        "log_loss": stage.log_loss,
        "error": stage.error,
        "importances": list(stage.importances),
    }


def _table(columns: Columns) -> Plain:
    return {name: values.tolist() for name, values in columns.items()}


def write_fit(fitted: Fitted) -> Plain:
    model, dtype = fitted.model, fitted.classes.dtype
    return {
        "columns": [
            {
                "name": column.name,
                "categories": None if column.categories is None else list(column.categories),
                "boolean": column.boolean,
            }
            for column in model.columns
        ],
        "named": model.named,
        "classes": list(model.classes),
        "class_type": "str" if dtype.kind == "U" else dtype.name,
        "scorers": [_scorer(scorer) for scorer in model.scorers],
        "importances": list(fitted.importances),
        "stages": [_stage(stage) for stage in fitted.stages],
        "lineages": [_lineage(lineage) for lineage in fitted.lineages],
        "n_fits": fitted.n_fits,
        "runs": _table(fitted.runs),
        "history": _table(fitted.history),
        "hardness": _table(fitted.hardness),
    }
