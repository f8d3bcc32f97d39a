"""Which cells are which category: in the estimator, and in every export."""

import copy
import functools
import warnings
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from skdssgp import BoostedGPClassifier, DSSGPClassifier, export
from skdssgp._data.cells import from_objects
from skdssgp._data.columns import learn_column
from skdssgp._model.categories import AMBIGUOUS, MISSING, UNSEEN, CategoryIndex
from skdssgp._model.features import CategoryFeature, Column, Kind
from skdssgp._model.model import DecisionFunction
from skdssgp._model.operators import N_REGISTERS, Instruction, Op
from skdssgp._model.program import Program
from tests.data.readers import SQL_ERRORS, in_postgresql, sql_scores
from tests.export import consumers
from tests.helpers import quick

BIG = 10**18
# The categories, a cell, and its code.
CASES = [
    (("False", "True", "unknown"), True, 1),
    (("False", "True", "unknown"), "false", 0),
    (("False", "True", "unknown"), 1, 1),
    (("False", "True", "unknown"), "yes", UNSEEN),
    (("no", "yes"), False, 0),
    (("no", "yes"), "Y", 1),
    (("F", "M"), False, 0),
    (("F", "M"), 0, UNSEEN),
    (("A", "T"), "Y", UNSEEN),
    (("T", "Y"), True, AMBIGUOUS),
    (("True", "true"), True, AMBIGUOUS),
    (("True", "true"), "true", 1),
    ((0.0, 1.0), "yes", 1),
    ((0.0, 1.0, 2.0), "y", UNSEEN),
    (("10", "20"), 10.0, 0),
    (("10", "20"), "20.0", 1),
    (("10", "20"), Decimal("20.00"), 1),
    (("10", "20"), 10.5, UNSEEN),
    ((10.0, 20.0), "20", 1),
    ((10.0, 20.0), "2_0", UNSEEN),
    ((10.0, 20.0), "other", UNSEEN),
    (("007", "8"), 7, 0),
    (("01", "1"), "01", 0),
    (("01", "1"), "1", 1),
    (("01", "1"), 1, AMBIGUOUS),
    (("01", "1"), "1.0", AMBIGUOUS),
    (("1.1", "1.10"), 1.1, AMBIGUOUS),
    ((0.1, 0.2), np.float32(0.2), 1),
    ((0.1, 0.2), float(np.float32(0.2)), 1),
    ((0.1, 0.2), 0.1001, UNSEEN),
    ((0.1, 0.1 + 1e-10), 0.1 + 1e-10, 1),
    ((0.1, 0.1 + 1e-10), float(np.float32(0.1)), AMBIGUOUS),
    ((str(BIG), str(BIG + 1)), BIG + 1, 1),
    ((str(BIG), str(BIG + 1)), BIG + 2, UNSEEN),
    ((str(BIG), str(BIG + 1)), float(BIG), AMBIGUOUS),
    (("ab", "cd"), "cd  ", 1),
    (("ab  ", "cd  "), "cd", 1),
    (("ab", "ab "), "ab ", 1),
    (("ab", "cd"), " cd", 1),
    (("ab", "cd"), "CD", 1),
    (("ab", "Ab"), "AB", AMBIGUOUS),
    (("ab", "Ab"), "Ab", 1),
    (("ab", "cd"), "cd.", UNSEEN),
    (("ab", "cd"), "", MISSING),
    (("ab", "cd"), "nan", MISSING),
    (("", "cd"), "", 0),
    (("(0, 30]", "(30, 45]"), "(30.0, 45.0]", 1),
    (("(0, 30]", "(30, 45]"), "[30, 45)", UNSEEN),
    (("2024-02-28", "2024-02-29"), "2024-02-29 00:00:00", 1),
]
every_case = pytest.mark.parametrize(("categories", "cell", "code"), CASES)
pytestmark = pytest.mark.filterwarnings("ignore:Column 'a' has (mostly )?unseen")


def coding(categories):
    """An estimator whose score is the code of column `a`."""
    model = copy.deepcopy(_any_model())
    column = Column("a", categories, Kind.TEXT if isinstance(categories[0], str) else Kind.NUMBER)
    feature = CategoryFeature(0, tuple(map(float, range(len(categories)))), -2.0, -1.0)
    program = Program.of([Instruction(Op.ADD, 0, N_REGISTERS)])
    functions = (DecisionFunction((feature,), (program,), (1.0,)),)
    own = replace(model._state.model, columns=(column,), functions=functions)
    model._set_fitted_state(replace(model._state, model=own))
    return model


@functools.cache
def _any_model():
    return quick(DSSGPClassifier).fit(pd.DataFrame({"a": [0, 1]}), [0, 1])


@every_case
@pytest.mark.parametrize("route", ["estimator", "python", "sqlite", "duckdb", "postgresql"])
@pytest.mark.slow
def test_a_cell_has_one_code(categories, cell, code, route):
    model, X = coding(categories), pd.DataFrame({"a": np.array([cell])})

    def score():
        if route == "postgresql":
            with in_postgresql(X, {"a": "text"} if isinstance(cell, str) else {}) as connection:
                return connection.execute(export.to_sql(model, dialect=route)).fetchone()[-1]
        if route in ("estimator", "python"):
            return (
                consumers.python(model, X)[2] if route == "python" else model.decision_function(X)
            )[0]
        return sql_scores(route, model, X)[0]

    if route == "sqlite" and isinstance(cell, bool) and min(CategoryIndex(categories).booleans) < 0:
        assert score() == UNSEEN  # SQLite has only 0 and 1, which need a word for each
    elif code == AMBIGUOUS:
        with pytest.raises((ValueError, *SQL_ERRORS), match=r"Column '+a'"):
            score()
    else:
        with warnings.catch_warnings(action="ignore"):
            assert score() == code


@every_case
@pytest.mark.parametrize("consumer", [consumers.c, consumers.onnx_runtime])
@pytest.mark.slow
def test_c_and_onnx_agree_on_the_cells_that_they_take(categories, cell, code, consumer):
    is_text = isinstance(categories[0], str)
    if is_text and not isinstance(cell, str):
        cell = str(cell)
    elif not is_text and isinstance(cell, str):
        cell = np.inf if code == UNSEEN else categories[code]
    expected = max(code := coding(categories)._state.model.columns[0].index.code(cell), MISSING)
    expected = np.nan if code == AMBIGUOUS else expected
    if consumer is consumers.onnx_runtime and cell in ("cd  ", " cd", "20.00"):
        expected = UNSEEN  # it can neither trim nor parse
    scores = consumer(coding(categories), pd.DataFrame({"a": [cell]}))[2]
    np.testing.assert_equal(scores[0], expected)


def test_float32_cannot_hold_large_codes():
    model, X = coding((16777216.0, 16777217.0)), np.array([[16777217]])
    assert model.decision_function(pd.DataFrame(X, columns=["a"])).tolist() == [1]
    for predict in model.predict, functools.partial(consumers.python, model):
        with pytest.raises(ValueError, match=r"'a'.* more than one"):
            predict(pd.DataFrame(X, columns=["a"], dtype=np.float32))


@pytest.mark.parametrize(
    ("cells", "categories"),
    [
        ([True, "True", False, "False", "?"], ("?", "False", "True")),
        ([10, "10", 10.0, "20.0", 20, "x"], ("10", "20.0", "x")),
        ([0.1, np.float32(0.1), Decimal("0.10"), 2], (0.1, 2.0)),
        (["01", "1", "1.0"], ("01", "1", "1.0")),
        (["a", "", "nan"], ("a",)),
        (["a", "", None], ("", "a")),
        ([BIG, BIG + 1], (str(BIG), str(BIG + 1))),
    ],
)
def test_the_categories_of_a_mixed_column(cells, categories):
    assert learn_column("a", from_objects(cells * 3), True).column.categories == categories


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, sparse.csr_array])
def test_64_bit_codes_in_an_array(form):
    X = BIG + np.arange(400)[:, None] % 20
    y, model = X[:, 0] % 2, quick(BoostedGPClassifier, categorical_features=[0])
    assert model.fit(form(X), y).score(form(X), y) == 1
    streamed = quick(DSSGPClassifier, categorical_features=[0]).partial_fit(form(X), y, [0, 1])
    assert streamed.score(form(X), y) == 1
    for action in model.predict, lambda X: model.fit(X, y):
        with pytest.raises(ValueError, match="'x0'"):
            action(X.astype(float))
