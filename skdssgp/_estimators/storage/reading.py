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
    FittedState,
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
from .summaries import (
    read_bands,
    read_count,
    read_quantiles,
    read_stored_constraints,
    read_summaries,
)
from .values import StoredValue

_OPS = {op.name.lower(): op for op in Op}
# The Python type of the labels, for each NumPy type that ``classes_`` may have.
_CLASS_TYPES: dict[str, type] = {
    "str": str,
    "object": str,
    "bool": bool,
    **{f"{kind}{bits}": int for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": float for bits in (16, 32, 64)},
}
_RECORD_READERS: dict[type, Any] = {
    bool: StoredValue.flag,
    float: StoredValue.number,
    int: StoredValue.integer,
}
# The weight of a formula carries the unit of its target.
_MAX_WEIGHT = LIMIT * MAX_TARGET


def _column(value: StoredValue) -> Column:
    stored = value["categories"]
    kind = Kind(value["kind"].text([kind.value for kind in Kind]))
    suits = kind is not Kind.TEXT if stored.is_null else not kind.is_temporal
    value.require(suits, "have categories if it is text, and none if it is dates or durations")
    categories = None
    if not stored.is_null:
        read: Any = StoredValue.text if kind is Kind.TEXT else StoredValue.number
        categories = tuple(map(read, stored.items(most=MAX_CATEGORIES)))
        stored.require_ascending(categories)
    order = tuple(code.integer() for code in value["order"].items())
    is_whole = sorted(order) == list(range(len(categories or ())))
    value["order"].require(is_whole or not order, "be empty, or have each category's code once")
    return Column(value["name"].text(), categories, kind, order)


def _category_feature(value: StoredValue, column: int, n_categories: int) -> CategoryFeature:
    shares = tuple(share.number(bound=1) for share in value["shares"].items())
    if shares:
        # Missing and unseen cells have a share too.
        are_valid = len(shares) == n_categories + 2 and min(shares) >= 0 and any(shares)
        value["shares"].require(are_valid, "be empty, or a share for each value")
    return CategoryFeature(
        column=column,
        values=value["values"].numbers(n_categories, LIMIT),
        missing=value["missing"].number(LIMIT),
        unseen=value["unseen"].number(LIMIT),
        shares=shares,
    )


def _feature(value: StoredValue, columns: Sequence[Column]) -> Feature:
    kind = value["kind"].text(("numeric", "missing", "category"))
    k = value["column"].index(len(columns))
    categories = columns[k].categories
    value.require((kind == "category") == (categories is not None), "suit its column's type")
    if categories is not None:
        return _category_feature(value, k, len(categories))
    if kind == "missing":
        return MissingFeature(k)
    fill, low, high, centre, scale = (
        value[name].number() for name in ("fill", "low", "high", "centre", "scale")
    )
    reach = max(high - centre, centre - low)
    value.require(scale > 0 and low <= high and reach / scale <= LIMIT, "have a valid range")
    return NumericFeature(k, fill=fill, low=low, high=high, centre=centre, scale=scale)


def _features(value: StoredValue, columns: Sequence[Column]) -> tuple[Feature, ...]:
    return tuple(_feature(item, columns) for item in value.items(most=MAX_FEATURES))


def _program(value: StoredValue, n_inputs: int) -> Program:
    return Program.of(
        Instruction(
            _OPS[op.text(_OPS)],
            target.index(N_REGISTERS),
            source.index(N_REGISTERS + n_inputs),
            constant.number(LIMIT),
        )
        for op, target, source, constant in value.rows(4, most=MAX_LENGTH)
    )


def _programs(value: StoredValue, n_features: int, layered: bool) -> tuple[Program, ...]:
    """Return a list of programs. If they are ``layered``, each may read those before it."""
    return tuple(
        _program(item, n_features + n_earlier if layered else n_features)
        for n_earlier, item in enumerate(value.items())
    )


def _calibration(value: StoredValue) -> Calibration | None:
    if value.is_null:
        return None
    knots = tuple(knot.number(bound=1e80) for knot in value["knots"].items(2, 1000))
    scores = value["scores"].numbers(len(knots), bound=1e6)
    value["knots"].require(all(b - a >= LEAST_KNOT_GAP for a, b in pairwise(knots)), "ascend")
    value["scores"].require_ascending(scores)
    return Calibration(knots, scores)


def _function(value: StoredValue, columns: Sequence[Column], layered: bool) -> DecisionFunction:
    features = _features(value["features"], columns)
    programs = _programs(value["programs"], len(features), layered)
    return DecisionFunction(
        features=features,
        programs=programs,
        weights=value["weights"].numbers(len(programs), _MAX_WEIGHT),
        intercept=value["bias"].number(_MAX_WEIGHT),
        vote=value["vote"].flag(),
        calibration=_calibration(value["calibration"]),
        summaries=read_summaries(value["summaries"], len(programs)),
    )


def _shared_functions(
    stored: Sequence[StoredValue], columns: Sequence[Column]
) -> tuple[DecisionFunction, ...]:
    """Return functions that share their terms, which are stored only with the first."""
    first = _function(stored[0], columns, layered=False)
    others = (
        replace(
            first,
            weights=value["weights"].numbers(len(first.programs), LIMIT),
            intercept=value["bias"].number(LIMIT),
        )
        for value in stored[1:]
    )
    return first, *others


def _warm_start(value: StoredValue, model: Model) -> WarmStartState:
    chain = value["chain"]
    chain.require(chain.is_null or not model.is_sum_of_terms, "be null in a sum of terms")
    features = _features(value["features"], model.columns)
    programs = _programs(value["programs"], len(features), layered=not chain.is_null)
    class_index = value["class_index"].index(max(len(model.classes), 1))
    if chain.is_null:
        return WarmStartState(class_index, features, programs)
    last = max(len(programs) - 1, 0)
    survivors = chain["survivors"].items(most=1000)
    return ChainState(
        class_index,
        features,
        programs,
        survivors=tuple(_program(item, len(features) + last) for item in survivors),
        best_layer=chain["end"].integer(high=last),
        loss=chain["loss"].number(),
    )


def _stage(value: StoredValue, model: Model) -> Stage:
    stored = value["weights"].exactly(len(model.functions))
    weights = tuple(
        tuple(weight.number(LIMIT) for weight in row.items(1, 1 + len(function.programs)))
        for row, function in zip(stored, model.functions, strict=True)
    )
    if model.shared:
        value.require(len(set(map(len, weights))) == 1, "have as many weights for every class")
    if model.has_offset:
        # The intercept comes first, and the offset next.
        value.require(weights[0][1:2] == (1,), "give the offset a weight of 1")
    return Stage(
        weights=weights,
        # Null stands for a figure that was never measured.
        loss=value["loss"].number_or(math.nan),
        error=value["error"].number_or(math.nan),
        importances=value["importances"].numbers(len(model.columns)),
        bands=read_bands(value["bands"]),
    )


def _classes(value: StoredValue, class_type: str) -> NDArray[Any]:
    labels = [item.content for item in value.items(2, MAX_CLASSES)]
    have_type = all(type(label) is _CLASS_TYPES[class_type] for label in labels)
    value.require(have_type, f"be {class_type}")
    value.require_ascending(labels)
    try:
        with np.errstate(over="ignore"):
            classes = np.array(labels, class_type)
    except OverflowError:
        classes = np.empty(0)
    value.require(classes.tolist() == labels, f"fit the type {class_type}")
    return classes


def _records(value: StoredValue, types: Mapping[str, type], *groups: Sequence[str]) -> Records:
    """Return a table whose columns all have one length, or one for each of the ``groups``."""
    table: Records = {
        name: np.array([_RECORD_READERS[kind](item) for item in value[name].items()], kind)
        for name, kind in types.items()
    }
    for group in groups or [list(types)]:
        value.require(len({len(table[name]) for name in group}) == 1, "have columns of one length")
    return table


def _with_offset(flag: StoredValue, model: Model) -> Model:
    """Return the model with its first term marked as the offset."""
    function = model.functions[0]
    has_one_score = model.is_sum_of_terms and model.link is not Link.SOFTMAX
    flag.require(
        has_one_score and function.weights[:1] == (1,),
        "go with one score, whose first term has a weight of 1",
    )
    required = tuple(sorted(function.columns_of(function.programs[0])))
    return replace(model, has_offset=True, required_columns=required)


def _model(value: StoredValue, classes: NDArray[Any]) -> Model:
    """Return the model of these classes, of which a regressor has none."""
    is_sum = value["is_sum_of_terms"].flag()
    is_shared = value["shared"].flag()
    value.require(is_sum or not is_shared, "not share the layers of a cascade")
    columns = tuple(map(_column, value["columns"].items(least=1)))
    stored = value["scorers"].exactly(len(scored_classes(len(classes))))
    if is_shared:
        functions = _shared_functions(stored, columns)
    else:
        functions = tuple(_function(item, columns, layered=not is_sum) for item in stored)
    links = [Link.for_classes(len(classes))] if len(classes) else [Link.IDENTITY, Link.LOG]
    model = Model(
        columns=columns,
        naming=Naming(value["naming"].text([naming.value for naming in Naming])),
        functions=functions,
        link=Link(value["link"].text([link.value for link in links])),
        classes=tuple(classes.tolist()),
        shared=is_shared,
        is_sum_of_terms=is_sum,
        constraints=read_stored_constraints(value["constraints"], columns),
        quantiles=read_quantiles(value["quantiles"], columns),
        max_score=value["max_score"].number(LIMIT),
        event=None if value["event"].is_null else value["event"].index(len(classes)),
        bands=read_bands(value["bands"]),
    )
    value["max_score"].require(model.link is Link.LOG or not model.is_capped, "suit the link")
    return _with_offset(value["has_offset"], model) if value["has_offset"].flag() else model


def _common_state(value: StoredValue, is_regression: bool = False) -> FittedState:
    """Return the fields that the states of all trainers have."""
    classes = np.empty(0)
    if not is_regression:
        classes = _classes(value["classes"], value["class_type"].text(_CLASS_TYPES))
    model = _model(value, classes)
    records = FitRecords(
        _records(value["runs"], RUN_TYPES),
        _records(value["history"], HISTORY_TYPES),
        _records(
            value["hardness"], HARDNESS_TYPES, ("block", "block_error"), ("row", "row_difficulty")
        ),
    )
    return FittedState(
        model=model,
        classes=classes,
        n_fits=value["n_fits"].integer(low=1),
        records=records,
        importances=value["importances"].numbers(len(model.columns)),
        warm_starts=tuple(_warm_start(item, model) for item in value["lineages"].items()),
        n_rows=read_count(value["n_rows"]),
        provenance={name.text(): text.text() for name, text in value["provenance"].rows(2)},
    )


def _population(value: StoredValue, starts: Sequence[WarmStartState]) -> LastPopulation:
    stored = value["programs"].items()
    if not stored:
        return NO_POPULATION
    place = value["lineage"].index(len(starts))
    start = starts[place]
    n_inputs = len(start.features)
    if isinstance(start, ChainState):
        n_inputs += len(start.programs)
    programs = tuple(_program(item, n_inputs) for item in stored)
    return LastPopulation(place, programs, value["fitness"].numbers(len(programs)))


def read_sum_state(value: StoredValue, is_regression: bool) -> SumState:
    """Return the checked state of an estimator whose model is a weighted sum of terms."""
    state = _common_state(value, is_regression)
    model = state.model
    value.require(model.is_sum_of_terms, "be a sum of terms")
    value["lineages"].require(len(state.warm_starts) < 2, "hold at most one lineage")
    start, stop = (end.integer(high=model.n_terms) for end in value["found"].exactly(2))
    return SumState(
        **vars(state),
        stages=tuple(_stage(item, model) for item in value["stages"].items(1, 1000)),
        found=range(start, stop),
        population=_population(value["population"], state.warm_starts),
    )


def read_cascade_state(value: StoredValue) -> CascadeState:
    """Return the checked state of a DSS classifier whose model is whole programs."""
    state = _common_state(value)
    population = _population(value["population"], state.warm_starts)
    return CascadeState(**vars(state), population=population)


def read_card_state(value: StoredValue) -> CardState:
    """Return the checked state of a scorecard."""
    state = _common_state(value)
    model = state.model
    is_plain = model.is_sum_of_terms and model.link is Link.LOGIT and not model.has_offset
    value.require(is_plain, "be a sum of terms for two classes, without an offset")
    value["event"].require(model.event is not None, "be the index of a class")
    card = read_card(value["card"], model.columns)
    n_bins = sum(len(bins) for bins, _ in card.characteristics)
    state = replace(state, model=replace(model, card=card))
    return CardState(
        **vars(state),
        counts=value["card"]["counts"].numbers(n_bins),
        events=value["card"]["events"].numbers(n_bins),
    )


def _description(value: StoredValue, columns: Sequence[Column]) -> Description | None:
    if value.is_null:
        return None
    by = None if value["by"].is_null else value["by"].index(len(columns))
    categories: Any = () if by is None else columns[by].categories
    value["by"].require(categories is not None, "be a column of categories")
    constants = tuple(
        Constant(
            name=name.text(),
            # Missing and unseen cells have a code too.
            category=None if by is None else code.index(len(categories) + 2),
            value=number.number(),
            standard_error=error.number_or(math.inf),
        )
        for name, code, number, error in value["constants"].rows(4)
    )
    return Description(value["text"].text(), value["form"].text(), by, constants)


def _front_formula(value: StoredValue, columns: Sequence[Column]) -> FrontFormula:
    function = _function(value["scorer"], columns, layered=False)
    is_plain = len(function.programs) < 2 and not function.vote and not function.calibration
    value["scorer"].require(is_plain, "be one program with a weight and a bias")
    loss = value["loss"].number()
    value["loss"].require(loss >= 0, "not be negative")
    return FrontFormula(
        function=function,
        loss=loss,
        importances=value["importances"].numbers(len(columns)),
        bands=read_bands(value["bands"]),
        description=_description(value["description"], columns),
    )


def read_symbolic_state(value: StoredValue) -> SymbolicState:
    """Return the checked state of a `DSSGPRegressor`."""
    state = _common_state(value, is_regression=True)
    model = state.model
    is_plain = model.is_sum_of_terms and model.link is Link.IDENTITY and not model.has_offset
    value.require(is_plain, "be a sum of terms, with the identity link and without an offset")
    stored = value["front"]
    front = tuple(_front_formula(item, model.columns) for item in stored.items(1, MAX_LENGTH))
    functions = [formula.function for formula in front]
    sizes = [function.n_instructions for function in functions]
    stored.require(sizes[0] == 0 and sizes == sorted(sizes), "go up in size from a constant")
    stored.require(model.functions[0] in functions, "hold the model")
    return SymbolicState(**vars(state), front=front)
