"""Reading a stored state, with checks on all that the kernels and the exports trust."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._data.columns import MAX_CATEGORIES
from ..._data.targets import MAX_CLASSES, MAX_TARGET
from ..._model.features import (
    CategoryFeature,
    Column,
    Feature,
    Kind,
    MissingFeature,
    Naming,
    NumericFeature,
)
from ..._model.model import (
    LEAST_KNOT_GAP,
    Calibration,
    DecisionFunction,
    Link,
    Model,
    Stage,
    scored_classes,
)
from ..._model.operators import LIMIT, N_REGISTERS, Instruction, Op
from ..._model.program import MAX_LENGTH, Program
from ..._model.state import (
    NO_POPULATION,
    CardState,
    CascadeState,
    ChainState,
    Constant,
    Description,
    FitRecords,
    FrontFormula,
    LastPopulation,
    SumState,
    SymbolicState,
    WarmStartState,
)
from ..._training.history.records import HARDNESS_TYPES, HISTORY_TYPES, RUN_TYPES
from ..._training.preprocessing.preprocessor import MAX_FEATURES
from ..._utils.typing import Records
from .cards import read_card
from .summaries import read_bands, read_quantiles, read_stored_constraints, read_summaries
from .values import StoredValue

_OPS = {op.name.lower(): op for op in Op}
_CLASS_TYPES: dict[str, type] = {
    **{"str": str, "object": str, "bool": bool},
    **{f"{kind}{bits}": int for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": float for bits in (16, 32, 64)},
}


# The weight of a formula carries the unit of its target.
_MAX_WEIGHT = LIMIT * MAX_TARGET


def _ascending(value: StoredValue, items: Sequence[Any]) -> None:
    value.require(all(a < b for a, b in pairwise(items)), "be in strictly ascending order")


def _column(value: StoredValue) -> Column:
    stored = value["categories"]
    categories = None
    kind = Kind(value["kind"].text([kind.value for kind in Kind]))
    suits = kind is not Kind.TEXT if stored.content is None else not kind.is_temporal
    value.require(suits, "have categories if it is text, and none if it is dates or durations")
    if stored.content is not None:
        items = stored.items(0, MAX_CATEGORIES)
        read: Any = StoredValue.text if kind is Kind.TEXT else StoredValue.number
        categories = tuple(map(read, items))
        _ascending(stored, categories)
    order = tuple(code.integer(0, MAX_CATEGORIES) for code in value["order"].items())
    is_whole = sorted(order) == list(range(len(categories or ())))
    value["order"].require(is_whole or not order, "be empty, or have each category's code once")
    return Column(value["name"].text(), categories, kind, order)


def _feature(value: StoredValue, columns: Sequence[Column]) -> Feature:
    kind = value["kind"].text(("numeric", "missing", "category"))
    k = value["column"].integer(0, len(columns) - 1)
    categories = columns[k].categories
    value.require((kind == "category") == (categories is not None), "suit its column's type")
    if categories is not None:
        values = value["values"].numbers(len(categories), len(categories), LIMIT)
        shares = value["shares"].numbers(0, len(values) + 2, 1)
        are_valid = not shares or (
            len(shares) == len(values) + 2 and min(shares) >= 0 < max(shares)
        )
        value["shares"].require(are_valid, "be empty, or a share for each value")
        missing = value["missing"].number(LIMIT)
        unseen = value["unseen"].number(LIMIT)
        return CategoryFeature(k, values, missing, unseen, shares)
    if kind == "missing":
        return MissingFeature(k)
    f = NumericFeature(k, *(value[n].number() for n in ("fill", "low", "high", "centre", "scale")))
    reach = max(f.high - f.centre, f.centre - f.low)
    value.require(
        f.scale > 0 and f.low <= f.high and reach / f.scale <= LIMIT, "have a valid range"
    )
    return f


def _features(value: StoredValue, columns: Sequence[Column]) -> tuple[Feature, ...]:
    return tuple(_feature(item, columns) for item in value.items(0, MAX_FEATURES))


def _program(value: StoredValue, n_inputs: int) -> Program:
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


def _programs(value: StoredValue, n_features: int, layered: bool) -> tuple[Program, ...]:
    items = value.items()
    return tuple(_program(item, n_features + p * layered) for p, item in enumerate(items))


def _calibration(value: StoredValue) -> Calibration | None:
    if value.content is None:
        return None
    knots = value["knots"].numbers(2, 1000, 1e80)
    scores = value["scores"].numbers(len(knots), len(knots), 1e6)
    value["knots"].require(all(b - a >= LEAST_KNOT_GAP for a, b in pairwise(knots)), "ascend")
    _ascending(value["scores"], scores)
    return Calibration(knots, scores)


def _function(value: StoredValue, columns: Sequence[Column], layered: bool) -> DecisionFunction:
    features = _features(value["features"], columns)
    programs = _programs(value["programs"], len(features), layered)
    weights = value["weights"].numbers(len(programs), len(programs), _MAX_WEIGHT)
    intercept = value["bias"].number(_MAX_WEIGHT)
    vote = value["vote"].flag()
    calibration = _calibration(value["calibration"])
    summaries = read_summaries(value["summaries"], len(programs))
    return DecisionFunction(features, programs, weights, intercept, vote, calibration, summaries)


def _with_weights(value: StoredValue, shared: DecisionFunction) -> DecisionFunction:
    """Return a function that has the features and programs of another."""
    weights = value["weights"].numbers(len(shared.programs), len(shared.programs), LIMIT)
    return replace(shared, weights=weights, intercept=value["bias"].number(LIMIT))


def _warm_start(value: StoredValue, model: Model) -> WarmStartState:
    """Return a lineage. That of a sum of terms is never a chain of layers."""
    chain = value["chain"]
    features = _features(value["features"], model.columns)
    is_chain = chain.content is not None
    chain.require(not (is_chain and model.is_sum_of_terms), "be null in a sum of terms")
    programs = _programs(value["programs"], len(features), layered=is_chain)
    class_index = value["class_index"].integer(0, max(len(model.classes) - 1, 0))
    if not is_chain:
        return WarmStartState(class_index, features, programs)
    last = max(len(programs) - 1, 0)
    survivors = chain["survivors"].items(0, 1000)
    return ChainState(
        class_index,
        features,
        programs,
        survivors=tuple(_program(item, len(features) + last) for item in survivors),
        best_layer=chain["end"].integer(0, last),
        loss=chain["loss"].number(),
    )


def _warm_starts(value: StoredValue, model: Model) -> tuple[WarmStartState, ...]:
    return tuple(_warm_start(item, model) for item in value["lineages"].items())


def _figure(value: StoredValue) -> float:
    """Return a number, or NaN for one that was never measured."""
    return math.nan if value.content is None else value.number()


def _stage(value: StoredValue, model: Model) -> Stage:
    stored = value["weights"].items(len(model.functions), len(model.functions))
    pairs = zip(stored, model.functions, strict=True)
    sizes = {len(own.items()) for own in stored}
    value.require(len(sizes) == 1 or not model.shared, "have as many weights for every class")
    has_offset = [own.content for own in stored[0].items()[1:2]] == [1]
    value.require(has_offset or not model.has_offset, "give the offset a weight of 1")
    return Stage(
        tuple(own.numbers(1, 1 + len(function.programs), LIMIT) for own, function in pairs),
        _figure(value["loss"]),
        _figure(value["error"]),
        value["importances"].numbers(len(model.columns), len(model.columns)),
        read_bands(value["bands"]),
    )


def _classes(value: StoredValue, class_type: str) -> NDArray[Any]:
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


def _records(value: StoredValue, types: Mapping[str, type], *groups: Sequence[str]) -> Records:
    """Return a table of records, in which the columns of each of ``groups`` have one length."""
    read: Any = {
        bool: StoredValue.flag,
        float: StoredValue.number,
        int: lambda v: v.integer(0, 2**62),
    }
    table: Records = {
        name: np.array([*map(read[kind], value[name].items())], kind)
        for name, kind in types.items()
    }
    for group in groups or [list(types)]:
        value.require(len({len(table[name]) for name in group}) == 1, "have columns of one length")
    return table


def _with_offset_and_cap(value: StoredValue, model: Model) -> Model:
    model = replace(model, max_score=value["max_score"].number(LIMIT))
    value["max_score"].require(model.link is Link.LOG or not model.is_capped, "suit the link")
    if not value["has_offset"].flag():
        return model
    function = model.functions[0]
    may_have = (
        model.is_sum_of_terms and model.link is not Link.SOFTMAX and function.weights[:1] == (1,)
    )
    value["has_offset"].require(may_have, "go with one score, whose first term has a weight of 1")
    required = tuple(sorted(function.columns_of(function.programs[0])))
    return replace(model, has_offset=True, required_columns=required)


def _common_fields(
    value: StoredValue, regression: bool = False
) -> tuple[Model, NDArray[Any], int, FitRecords, tuple[float, ...]]:
    """Return the first fields of any `FittedState`."""
    layered = not value["is_sum_of_terms"].flag()
    columns = tuple(map(_column, value["columns"].items(1)))
    classes = (
        np.empty(0)
        if regression
        else _classes(value["classes"], value["class_type"].text(_CLASS_TYPES))
    )
    n_functions = len(scored_classes(len(classes)))
    stored = value["scorers"].items(n_functions, n_functions)
    is_shared = value["shared"].flag()
    value.require(not (is_shared and layered), "not share the layers of a cascade")
    functions = tuple(
        _function(item, columns, layered) for item in stored[: 1 if is_shared else None]
    )
    functions += tuple(_with_weights(item, functions[0]) for item in stored[len(functions) :])
    links = (Link.IDENTITY, Link.LOG) if regression else (Link.for_classes(len(classes)),)
    link = Link(value["link"].text([link.value for link in links]))
    naming = Naming(value["naming"].text([naming.value for naming in Naming]))
    model = Model(
        columns,
        naming,
        functions,
        link,
        tuple(classes.tolist()),
        is_shared,
        is_sum_of_terms=not layered,
        constraints=read_stored_constraints(value["constraints"], columns),
        quantiles=read_quantiles(value["quantiles"], columns),
        bands=read_bands(value["bands"]),
    )
    model = _with_offset_and_cap(value, model)
    if value["event"].content is not None:
        model = replace(model, event=value["event"].integer(0, len(classes) - 1))
    records = FitRecords(
        _records(value["runs"], RUN_TYPES),
        _records(value["history"], HISTORY_TYPES),
        _records(
            value["hardness"], HARDNESS_TYPES, ("block", "block_error"), ("row", "row_difficulty")
        ),
    )
    importances = value["importances"].numbers(len(columns), len(columns))
    return model, classes, value["n_fits"].integer(1, 2**62), records, importances


def _keyword_fields(value: StoredValue) -> dict[str, Any]:
    """Return the last fields of any `FittedState`."""
    n_rows = value["n_rows"]
    pairs = (pair.items(2, 2) for pair in value["provenance"].items())
    return {
        "n_rows": None if n_rows.content is None else n_rows.integer(1, 2**62),
        "provenance": {name.text(): text.text() for name, text in pairs},
    }


def _population(value: StoredValue, starts: Sequence[WarmStartState]) -> LastPopulation:
    if not (stored := value["programs"].items()):
        return NO_POPULATION
    place = value["lineage"].integer(0, len(starts) - 1)
    start = starts[place]
    n_inputs = len(start.features) + (len(start.programs) if isinstance(start, ChainState) else 0)
    programs = tuple(_program(item, n_inputs) for item in stored)
    return LastPopulation(place, programs, value["fitness"].numbers(len(stored), len(stored)))


def read_dss_state(value: StoredValue) -> CascadeState | SumState:
    """Return the checked state of one of the DSS classifiers."""
    if value["is_sum_of_terms"].flag():
        return read_sum_state(value)
    common = _common_fields(value)
    starts = _warm_starts(value, common[0])
    population = _population(value["population"], starts)
    return CascadeState(*common, starts, population, **_keyword_fields(value))


def read_card_state(value: StoredValue) -> CardState:
    """Return the checked state of a scorecard."""
    model, classes, n_fits, records, importances = _common_fields(value)
    is_plain = model.is_sum_of_terms and model.link is Link.LOGIT and not model.has_offset
    value.require(is_plain, "be a sum of terms for two classes, without an offset")
    value["event"].require(model.event is not None, "be the index of a class")
    card = read_card(stored := value["card"], model.columns)
    n_bins = sum(len(c.bins) for c in card.characteristics)
    counts, events = (stored[name].numbers(n_bins, n_bins) for name in ("counts", "events"))
    return CardState(
        replace(model, card=card),
        classes,
        n_fits,
        records,
        importances,
        (),
        counts,
        events,
        **_keyword_fields(value),
    )


def _sum_state(value: StoredValue, regression: bool) -> SumState:
    common = _common_fields(value, regression)
    value.require(common[0].is_sum_of_terms, "be a sum of terms")
    model = common[0]
    starts = _warm_starts(value, model)
    value["lineages"].require(len(starts) < 2, "hold at most one lineage")
    return SumState(
        *common,
        starts,
        stages=tuple(_stage(item, model) for item in value["stages"].items(1, 1000)),
        found=range(*(end.integer(0, model.n_terms) for end in value["found"].items(2, 2))),
        population=_population(value["population"], starts),
        **_keyword_fields(value),
    )


def read_sum_state(value: StoredValue) -> SumState:
    """Return the checked state of a classifier whose model is a sum of terms."""
    return _sum_state(value, regression=False)


def read_regression_state(value: StoredValue) -> SumState:
    """Return the checked state of a boosted regressor."""
    return _sum_state(value, regression=True)


def _description(value: StoredValue, columns: Sequence[Column]) -> Description | None:
    if value.content is None:
        return None
    by = None if value["by"].content is None else value["by"].integer(0, len(columns) - 1)
    categories = () if by is None else columns[by].categories
    value["by"].require(categories is not None, "be a column of categories")
    constants = tuple(
        Constant(
            name.text(),
            None if by is None else code.integer(0, len(categories or ()) + 1),
            number.number(),
            math.inf if error.content is None else error.number(),
        )
        for name, code, number, error in (item.items(4, 4) for item in value["constants"].items())
    )
    return Description(value["text"].text(), value["form"].text(), by, constants)


def _front_formula(value: StoredValue, columns: Sequence[Column]) -> FrontFormula:
    function = _function(value["scorer"], columns, layered=False)
    is_plain = len(function.programs) < 2 and not function.vote and not function.calibration
    value["scorer"].require(is_plain, "be one program with a weight and a bias")
    value["loss"].require(value["loss"].number() >= 0, "not be negative")
    importances = value["importances"].numbers(len(columns), len(columns))
    bands = read_bands(value["bands"])
    description = _description(value["description"], columns)
    return FrontFormula(function, value["loss"].number(), importances, bands, description)


def read_symbolic_state(value: StoredValue) -> SymbolicState:
    """Return the checked state of a `DSSGPRegressor`."""
    common = _common_fields(value, regression=True)
    model = common[0]
    stored = value["front"]
    is_plain = model.is_sum_of_terms and model.link is Link.IDENTITY and not model.has_offset
    value.require(is_plain, "be a sum of terms, with the identity link and without an offset")
    front = tuple(_front_formula(item, model.columns) for item in stored.items(1, MAX_LENGTH))
    sizes = [formula.function.n_instructions for formula in front]
    stored.require(not sizes[0] and sizes == sorted(sizes), "go up in size from a constant")
    stored.require(any(own.function == model.functions[0] for own in front), "hold the model")
    return SymbolicState(*common, _warm_starts(value, model), front, **_keyword_fields(value))
