"""A model as an ONNX graph, in float64."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._estimators.wrappers.unwrapping import unwrap
from .._formula.graph import Node, reachable
from .._formula.lowering import exported_roots
from .._formula.readable import NameAllocator
from .._formula.times import time_comment
from .._model.categories import AMBIGUOUS, MISSING, UNSEEN, spelling, to_float32
from .._model.features import Naming
from .._model.model import Link, Model
from .._model.operators import ELEMENTARY
from .._utils.optional import require

_OPERATORS = {
    **{
        op: op.title()
        for op in ("add", "sub", "mul", "div", "min", "max", "abs", "pow", *ELEMENTARY)
    },
    "above": "Greater",
    "choose": "Where",
}


class _OnnxBuilder:
    """Collects the ONNX nodes. Each value is a column of shape (rows, 1), or a constant."""

    def __init__(self, model: Model) -> None:
        self.onnx = require("onnx", "onnx")
        self.model = model
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._cached_codes = cache(self._codes)
        # For some columns, whether each cell could be more than one category.
        self.ambiguous: list[str] = []
        has_text = any(column.is_text for column in model.columns)
        self.is_matrix = model.naming is not Naming.NAMES and not has_text
        self.names = NameAllocator([""])
        wanted = ["X"] if self.is_matrix else [column.name for column in model.columns]
        self.inputs = [self.names.exact(name) for name in wanted]

    def step(self, operator: str, *inputs: str, name: str | None = None, **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        output = self.names.exact(name) if name else self.names.numbered("v")
        self.nodes.append(self.onnx.helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, value: Any, dtype: Any = np.float64) -> str:
        name = self.names.numbered("c")
        self.constants.append(self.onnx.numpy_helper.from_array(np.array(value, dtype), name))
        return name

    def integer(self, value: Any) -> str:
        return self.constant(value, np.int64)

    def declaration(self, name: str, shape: Sequence[int] = (), dtype: Any = np.float64) -> Any:
        """Return the declaration of an input or an output, of some ``shape`` for each row."""
        kind = self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self.onnx.helper.make_tensor_value_info(name, kind, ["rows", *shape])

    def column(self, k: int) -> str:
        if self.is_matrix:
            return self.step("Gather", self.inputs[0], self.integer([k]), axis=1)
        return self.inputs[k]

    def _encoded(self, x: str, codes: Mapping[Any, int], n_categories: int, **keys: Any) -> str:
        """Return each cell's code. Those of missing, unseen and ambiguous cells come last."""
        places = {MISSING: n_categories, UNSEEN: n_categories + 1, AMBIGUOUS: n_categories + 2}
        values = [places.get(code, code) for code in codes.values()]
        return self.step(
            "LabelEncoder",
            x,
            domain="ai.onnx.ml",
            values_int64s=values,
            default_int64=n_categories + 1,
            **keys,
        )

    def _codes(self, k: int) -> str:
        """Return each cell's category index; missing and unseen cells get the next two."""
        x = self.column(k)
        column = self.model.columns[k]
        step = self.step
        index = column.index
        n_categories = len(column.categories or ())
        numbers = index.float64_numbers
        if column.is_text:
            # ONNX can neither parse a text nor fold its case, so the usual spellings are listed.
            spelt = {
                text: code
                for number, code in numbers.items()
                for text in (spelling(number), repr(number))
            }
            texts = spelt | index.in_other_cases(index.texts) | index.texts
            codes = self._encoded(x, texts, n_categories, keys_strings=list(texts))
            if AMBIGUOUS in texts.values():
                self.ambiguous.append(step("Equal", codes, self.integer(n_categories + 2)))
            return codes
        codes = unseen = self.integer(n_categories + 1)
        fractions = index.fractions
        if fractions:
            rounded = step("Cast", x, to=self.onnx.TensorProto.FLOAT)
            codes = self._encoded(rounded, fractions, n_categories, keys_floats=list(fractions))
        if numbers:
            keys = self.onnx.numpy_helper.from_array(np.array(list(numbers)))
            exact = self._encoded(x, numbers, n_categories, keys_tensor=keys)
            codes = step("Where", step("Equal", exact, unseen), codes, exact)
        if AMBIGUOUS in fractions.values():
            self.ambiguous.append(step("Equal", codes, self.integer(n_categories + 2)))
        return step("Where", step("IsNaN", x), self.integer(n_categories), codes)

    def _number(self, value: float) -> str:
        # ONNX Runtime drops a step whose constant is 0 or 1 as a float32, unless that is a column.
        if value not in (0, 1) and to_float32(value) in (0, 1):
            return self.step("Expand", self.constant(value), self.step("Shape", self.column(0)))
        return self.constant(value)

    def value(self, node: Node, args: list[str]) -> str:
        """Add the steps that compute a node of the formula, and return the name of the result."""
        step = self.step
        constant = self.constant
        if node.op == "number":
            return self._number(node.value)
        if node.op == "nonzero":
            return step("Where", step("Equal", args[0], constant(0)), constant(1), args[0])
        if node.op == "refuse":
            return step("Where", step("Greater", args[0], constant(0)), constant(np.nan), args[1])
        if node.op == "cos":
            # ONNX Runtime 1.23 has no Cos for float64. A shift by pi / 2 would round a large angle.
            sine = step("Sin", step("Mul", args[0], constant(0.5)))
            return step("Sub", constant(1), step("Mul", step("Mul", sine, sine), constant(2)))
        if args:
            return step(_OPERATORS[node.op], *args)
        feature = node.value
        if node.op == "lookup":
            codes = self._cached_codes(feature.column)
            values = constant([*feature.all_values, feature.unseen])
            return step("Gather", values, codes)
        x = self.column(feature.column)
        if node.op == "missing":
            return step("Where", step("IsNaN", x), constant(1), constant(0))
        filled = step("Where", step("IsNaN", x), constant(feature.fill), x)
        return step("Min", step("Max", filled, constant(feature.low)), constant(feature.high))

    def scores(self) -> list[str]:
        """Return a regressor's prediction, or each class's score; the first of two scores zero."""
        roots = exported_roots(self.model)
        values: dict[Node, str] = {}
        for node in reachable(roots):
            values[node] = self.value(node, [values[arg] for arg in node.args])
            if comment := time_comment(node, self.model.columns):
                self.nodes[-1].doc_string = comment
        scores = [values[root] for root in roots]
        for flags in self.ambiguous:
            scores = [self.step("Where", flags, self.constant(np.nan), score) for score in scores]
        if self.model.link is Link.LOGIT:
            scores.insert(0, self.constant(0))
        shape = self.step("Shape", self.column(0))
        return [self.step("Expand", score, shape) for score in scores]


def _with_no_class(labels: NDArray[Any]) -> NDArray[Any]:
    """Return the labels, and then one that is none of them, for a row that has no score."""
    spares: Iterable[Any] = ("?" * n for n in count()) if labels.dtype == object else count(-1, -1)
    taken = labels.tolist()
    spare = next(label for label in spares if label not in taken)
    dtype = np.int64 if labels.dtype.kind in "bu" else labels.dtype
    return np.array([*taken, spare], dtype)


def _class_outputs(builder: _OnnxBuilder, scores: str, dtype: Any) -> list[Any]:
    """Return the declarations of a classifier's label, probabilities and score."""
    model = builder.model
    step = builder.step
    n_classes = len(model.classes)
    labels = np.array(model.classes, object if isinstance(model.classes[0], str) else dtype)
    # The second of two classes wins if its score is above the threshold.
    handicaps = builder.constant([model.threshold] + [0.0] * (n_classes - 1))
    best = step("ArgMax", step("Add", scores, handicaps), axis=1, keepdims=0)
    if model.has_offset or builder.ambiguous:
        labels = _with_no_class(labels)
        last = step("Gather", scores, builder.integer(n_classes - 1), axis=1)
        best = step("Where", step("IsNaN", last), builder.integer(n_classes), best)
    label = step("Gather", builder.constant(labels, labels.dtype), best, name="label")
    proba = step("Softmax", scores, axis=1, name="probabilities")
    reported = 1 if model.link is Link.LOGIT else list(range(n_classes))
    score = step("Gather", scores, builder.integer(reported), axis=1, name="score")
    return [
        builder.declaration(label, dtype=labels.dtype),
        builder.declaration(proba, [n_classes]),
        builder.declaration(score, np.shape(reported)),
    ]


def to_onnx(model: Any) -> Any:
    """Build an ONNX model, of opset 17 and ``ai.onnx.ml`` opset 4.

    A model fitted on a numeric array has one float64 input ``X``. Any other has an input of shape
    (rows, 1) for each column, under its name: strings for text, else float64. A missing cell is
    NaN, or in text the empty string, unless that was a category in training. Dates and durations
    are seconds, dates from 1970-01-01. A row that the estimator refuses, as for a missing offset,
    scores NaN, and its label is no class: -1 or the empty string, unless that is one. A model that
    can refuse rows thus gives boolean labels as integers.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package, which may be :ref:`wrapped <wrapped>`.

    Returns
    -------
    onnx.ModelProto
        With the outputs ``label``, ``probabilities`` and ``score``, or for a regressor
        ``prediction``. An underscore is added to one whose name a column has.
    """
    estimator, fitted = unwrap(model)
    builder = _OnnxBuilder(fitted)
    helper = builder.onnx.helper
    scores = builder.step("Concat", *builder.scores(), axis=1)
    if fitted.link.is_regression:
        prediction = builder.step("Gather", scores, builder.integer(0), axis=1, name="prediction")
        outputs = [builder.declaration(prediction)]
    else:
        outputs = _class_outputs(builder, scores, estimator.classes_.dtype)
    width = len(fitted.columns) if builder.is_matrix else 1
    inputs = [
        builder.declaration(name, [width], object if column.is_text else np.float64)
        for name, column in zip(builder.inputs, fitted.columns, strict=False)
    ]
    graph = helper.make_graph(
        builder.nodes, "skdssgp", inputs, outputs, initializer=builder.constants
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 4)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9, producer_name="skdssgp")
