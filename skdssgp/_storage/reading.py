"""From stored data to a fit, checking everything that the kernels and the exports trust."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.categories import MAX_CATEGORIES
from .._data.targets import MAX_CLASSES
from .._history.recorder import Columns
from .._history.records import HARDNESS_TYPES, HISTORY_TYPES, RUN_TYPES
from .._model.features import CategoryFeature, Column, Feature, MissingFeature, NumericFeature
from .._model.model import LEAST_KNOT_GAP, Calibration, Lineage, Model, Scorer, scored_classes
from .._model.operators import LIMIT, N_REGISTERS, Instruction, Op
from .._model.program import Program
from .._model.state import Fitted
from .._prediction.staged import Stage
from .._preprocessing.preprocessor import MAX_FEATURES
from .values import Value

MAX_LENGTH = 256
_MANY = 2**31
_OPS = {op.name.lower(): op for op in Op}
_CLASS_TYPES: dict[str, type] = {
    **{"str": str, "object": str, "bool": bool},
    **{f"{kind}{bits}": int for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": float for bits in (16, 32, 64)},
}


def _ascending(value: Value, items: Sequence[Any]) -> None:
    value.require(all(a < b for a, b in pairwise(items)), "be in strictly ascending order")


def _column(value: Value) -> Column:
    stored, categories = value["categories"], None
    if stored.content is not None:
        items = stored.items(0, MAX_CATEGORIES)
        is_text = bool(items) and type(items[0].content) is str
        read: Any = Value.text if is_text else Value.number
        categories = tuple(map(read, items))
        _ascending(stored, categories)
    return Column(value["name"].text(), categories, value["boolean"].flag())


def _feature(value: Value, columns: Sequence[Column]) -> Feature:
    kind = value["kind"].text(("numeric", "missing", "category"))
    k = value["column"].integer(0, len(columns) - 1)
    categories = columns[k].categories
    value.require((kind == "category") == (categories is not None), "suit its column's type")
    if categories is not None:
        values = value["values"].numbers(len(categories), len(categories), LIMIT)
        return CategoryFeature(
            k, values, value["missing"].number(LIMIT), value["unseen"].number(LIMIT)
        )
    if kind == "missing":
        return MissingFeature(k)
    f = NumericFeature(k, *(value[n].number() for n in ("fill", "low", "high", "centre", "scale")))
    reach = max(f.high - f.centre, f.centre - f.low)
    value.require(
        f.scale > 0 and f.low <= f.high and reach / f.scale <= LIMIT, "have a valid range"
    )
    return f


def _features(value: Value, columns: Sequence[Column]) -> tuple[Feature, ...]:
    return tuple(_feature(item, columns) for item in value.items(0, MAX_FEATURES))


def _program(value: Value, n_inputs: int) -> Program:
    instructions = [
        Instruction(
            _OPS[op.text(_OPS)],
            target.integer(0, N_REGISTERS - 1),
            source.integer(0, N_REGISTERS + n_inputs - 1),
            constant.number(LIMIT),
        )
        for op, target, source, constant in (
            item.items(4, 4) for item in value.items(0, MAX_LENGTH)
        )
    ]
    return Program.of(instructions)


def _programs(value: Value, n_features: int, layered: bool) -> tuple[Program, ...]:
    items = value.items(0, _MANY)
    return tuple(_program(item, n_features + p * layered) for p, item in enumerate(items))


def _calibration(value: Value) -> Calibration | None:
    if value.content is None:
        return None
    knots = value["knots"].numbers(2, 1000, 1e80)
    scores = value["scores"].numbers(len(knots), len(knots), 1e6)
    value["knots"].require(all(b - a >= LEAST_KNOT_GAP for a, b in pairwise(knots)), "ascend")
    _ascending(value["scores"], scores)
    return Calibration(knots, scores)


def _scorer(value: Value, columns: Sequence[Column], layered: bool) -> Scorer:
    features = _features(value["features"], columns)
    programs = _programs(value["programs"], len(features), layered)
    weights = value["weights"].numbers(len(programs), len(programs), LIMIT)
    bias, vote = value["bias"].number(LIMIT), value["vote"].flag()
    return Scorer(features, programs, weights, bias, vote, _calibration(value["calibration"]))


def _lineage(value: Value, model: Model, layered: bool) -> Lineage:
    features = _features(value["features"], model.columns)
    programs = _programs(value["programs"], len(features), layered)
    last = max(len(programs) - 1, 0)
    survivors = value["survivors"].items(0, 1000 * layered)
    return Lineage(
        value["class_index"].integer(0, len(model.classes) - 1),
        features,
        programs,
        tuple(_program(item, len(features) + last) for item in survivors),
        value["end"].integer(0, last),
        value["loss"].number(),
    )


def _stage(value: Value, model: Model) -> Stage:
    stored = value["weights"].items(len(model.scorers), len(model.scorers))
    pairs = zip(stored, model.scorers, strict=True)
    return Stage(
        tuple(own.numbers(1, 1 + len(scorer.programs), LIMIT) for own, scorer in pairs),
        value["log_loss"].number(),
        value["error"].number(),
        value["importances"].numbers(len(model.columns), len(model.columns)),
    )


def _classes(value: Value, class_type: str) -> NDArray[Any]:
    labels = [item.content for item in value.items(2, MAX_CLASSES)]
    value.require(all(type(x) is _CLASS_TYPES[class_type] for x in labels), f"be {class_type}")
    _ascending(value, labels)
    try:
        with np.errstate(over="ignore"):
            classes = np.array(labels, class_type)
    except OverflowError:
        classes = np.empty(0)
    value.require(classes.tolist() == labels, f"fit the type {class_type}")
    return classes


def _table(value: Value, types: Mapping[str, type], *groups: Sequence[str]) -> Columns:
    """The columns in each of the ``groups`` have one length."""
    read: Any = {bool: Value.flag, float: Value.number, int: lambda v: v.integer(0, 2**62)}
    table: Columns = {
        name: np.array([*map(read[kind], value[name].items(0, _MANY))], kind)
        for name, kind in types.items()
    }
    for group in groups or [list(types)]:
        value.require(len({len(table[name]) for name in group}) == 1, "have columns of one length")
    return table


def read_fit(value: Value, boosted: bool) -> Fitted:
    columns = tuple(map(_column, value["columns"].items(1, _MANY)))
    classes = _classes(value["classes"], value["class_type"].text(_CLASS_TYPES))
    n_scorers = len(scored_classes(len(classes)))
    stored = value["scorers"].items(n_scorers, n_scorers)
    scorers = tuple(_scorer(item, columns, not boosted) for item in stored)
    model = Model(columns, value["named"].flag(), tuple(classes.tolist()), scorers)
    return Fitted(
        model,
        classes,
        tuple(_lineage(item, model, not boosted) for item in value["lineages"].items(0, _MANY)),
        value["n_fits"].integer(1, 2**62),
        _table(value["runs"], RUN_TYPES),
        _table(value["history"], HISTORY_TYPES),
        _table(
            value["hardness"], HARDNESS_TYPES, ("block", "block_error"), ("row", "row_difficulty")
        ),
        value["importances"].numbers(len(columns), len(columns)),
        tuple(_stage(item, model) for item in value["stages"].items(int(boosted), 1000 * boosted)),
    )
