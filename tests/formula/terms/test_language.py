"""Parsing, compiling and printing terms, against NumPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skdssgp import BoostedGPRegressor, load, save
from skdssgp._data import open_source, read_training_table
from skdssgp._formula.terms.canonical import canonical_program
from skdssgp._formula.terms.compiling import TermCompiler
from skdssgp._formula.terms.features import TermFeatures
from skdssgp._formula.terms.parsing import ParsedTerm
from skdssgp._formula.terms.printing import term_text
from skdssgp._model.features import CategoryFeature, NumericFeature
from skdssgp._model.model import DecisionFunction
from skdssgp._model.operators import Op
from skdssgp._training.prediction.predictor import PackedFunction

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "a": RNG.integers(-3, 4, 64) * 1.0,
        "b": RNG.integers(0, 5, 64) * 0.5,
        "c d": RNG.choice([np.nan, 1, 4], 64),
        "kind": RNG.choice(np.array(["x", "it's", "z", None]), 64),
    }
)
TABLE = read_training_table(open_source(X), None)
a, b, c = X.a.to_numpy(), X.b.to_numpy(), X["c d"].fillna(2).to_numpy()


def compiled(text, table=TABLE, operators=()):
    """The values of a term, its printed text, and its length."""

    def reading(k):
        if table.columns[k].categories:
            return CategoryFeature(k, (), 0.0, 0.0)
        return NumericFeature(k, 2.0, -9.0, 9.0, 0.0, 1.0)

    compiler = TermCompiler(TermFeatures(table.columns, reading), 0, tuple(Op))
    program = canonical_program(compiler, ParsedTerm(text, 0, operators), table.columns)
    function = DecisionFunction(tuple(compiler.features), (program,), (1.0,))
    return (
        PackedFunction(function).raw(table),
        term_text(program, function.features, table.columns),
        len(program),
    )


def nonzero(v):
    return np.where(v != 0, v, 1)


LEAVES = [
    ("a", a),
    ("b", b),
    ("`c d`", c),
    *((str(n), np.full(64, float(n))) for n in (1, 2, -4, 0.5)),
    ("missing(`c d`)", X["c d"].isna().to_numpy(float)),
    ("(kind == 'x')", (X.kind == "x").to_numpy(float)),
    ('(kind not in {"it\'s", missing})', X.kind.isin(["x", "z"]).to_numpy(float)),
    (
        "{'x': 2, missing: -0.5}.get(kind, 4)",
        X.kind.fillna("").map({"x": 2, "": -0.5}).fillna(4).to_numpy(),
    ),
]
FORMS = {
    "({} + {})": np.add,
    "({} - {})": np.subtract,
    "({} * {})": np.multiply,
    "({} / {})": lambda x, y: x / nonzero(y),
    "min({}, {})": np.minimum,
    "max({}, {})": np.maximum,
    "max({}, 0)": lambda x, _: np.maximum(x, 0),
    "(-{})": lambda x, _: -x,
    "({})**2": lambda x, _: x * x,
    "({})**3": lambda x, _: x**3,
    "({})**-1": lambda x, _: 1 / nonzero(x),
    "({})**1.5": lambda x, _: np.abs(x) ** 1.5,
    "({})**-0.3": lambda x, _: nonzero(np.abs(x)) ** -0.3,
    "tanh({})": lambda x, _: np.tanh(x),
    "abs({})": lambda x, _: np.abs(x),
    "sqrt({})": lambda x, _: np.sqrt(np.abs(x)),
    "log({})": lambda x, _: np.log(nonzero(np.abs(x))),
    # No value is near 0.31 by chance, so rounding cannot change a side.
    "({} > {} + 0.31)": lambda x, y: 1.0 * (x > y + 0.31),
    "({} <= 0.31)": lambda x, _: 1.0 * (x <= 0.31),
    "(0.31 <= {})": lambda x, _: 1.0 * (x >= 0.31),
}
EXPRESSIONS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.builds(
        lambda form, x, y: (form.format(x[0], y[0]), FORMS[form](x[1], y[1])),
        st.sampled_from([*FORMS]),
        inner,
        inner,
    ),
    max_leaves=6,
)


@settings(max_examples=400)
@given(EXPRESSIONS)
def test_printing_and_parsing_round_trip(expression):
    values, printed, _ = compiled(expression[0])
    again, reprinted, _ = compiled(printed)
    np.testing.assert_allclose([values, again], [expression[1]] * 2, rtol=1e-9, atol=1e-7)
    assert reprinted == printed


@pytest.mark.parametrize(
    ("text", "expected", "length"),
    [
        ("a > 1", a > 1, 1),
        ("a >= 1", a >= 1, 2),
        ("a < -1", a < -1, 2),
        ("a / b", a / nonzero(b), 2),
        ("a / b > 0.4", a / nonzero(b) > 0.4, 3),
        ("max(1 - a, 0) * (b <= 1) * (a - 2)", np.maximum(1 - a, 0) * (b <= 1) * (a - 2), 3),
        ("tanh(abs(a))", np.tanh(np.abs(a)), 3),
        ("a**-1.5", nonzero(np.abs(a)) ** -1.5, 2),
        ("abs(a)**0.3", np.abs(a) ** 0.3, 3),
        ("b / (a + 1)**3", b / nonzero((a + 1) ** 3), 4),
        ("a * b**2 / 2", a * b**2 / 2, 3),
        ("2 * b**(1/3) / 3", 2 * np.cbrt(b) / 3, 4),
        ("b * (1 - exp(a))", b * (1 - np.exp(a)), 5),
        ("a * b / `c d` - b * exp(-a**2 / 2)", a * b / c - b * np.exp(-(a**2) / 2), 10),
        ("log(0.001 * `c d`)", np.log(c / 1000), 1),
        ("kind in {'x', missing}", X.kind.isna() | (X.kind == "x"), 1),
    ],
)
def test_common_terms_are_short_and_print_as_they_were_typed(text, expected, length):
    values, printed, n_instructions = compiled(text)
    np.testing.assert_allclose(values, expected)
    assert (printed, n_instructions) == (text, length)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a**2 + 2 * b / 4 - 1", -(a**2) + b / 2 - 1),
        ("-b**(1/3) * a**(-2) / 2**12", -np.cbrt(b) / nonzero(a) ** 2 / 4096),
        ("-1 < a <= 2", (a > -1) & (a <= 2)),
        ("a == 1 or not b != 1 and a > 0", (a == 1) | ((b == 1) & (a > 0))),
        ("a >= b", a >= b),
        ("'z' != kind", X.kind != "z"),
        ("missing(kind)", X.kind.isna()),
        ("{('x', 'z'): 3}.get(kind)", 3 * X.kind.isin(["x", "z"])),
        (" + ".join(["a * (b + a)"] * 12), 12 * a * (b + a)),
    ],
)
def test_precedence_and_words(text, expected):
    np.testing.assert_allclose(compiled(text)[0], expected)


@given(st.text(min_size=1, max_size=6), st.text(min_size=1, max_size=6))
def test_any_name_and_category_comes_back(name, category):
    frame = pd.DataFrame({name: [f"<{category}>", "other"] * 4}, dtype=object)
    table = read_training_table(open_source(frame), None)
    quoted = "`" + name.replace("\\", "\\\\").replace("`", "``") + "`"
    values, printed, _ = compiled(f"{quoted} == {frame[name][0]!r}", table)
    assert values.tolist() == compiled(printed, table)[0].tolist() == [1, 0] * 4


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ("a >", 3, "Expected a column, a number or '\\(', but found the end"),
        ("", 0, "found the end"),
        ("(a + b", 6, "Expected '\\)'"),
        ("a b", 2, "an operator or the end"),
        ("a = 1", 2, "found '='"),
        ("b * kinds", 4, "no column 'kinds'; the nearest is 'kind'"),
        ("kind + 1", 0, "holds categories"),
        ("a in {1}", 0, "does not hold categories"),
        ("a + 'x'", 4, "Text can only be"),
        ("kind == 'x", 8, "not closed"),
        ("__import__('os').getcwd()", 0, "The functions are"),
        ("a.real", 1, "an operator or the end"),
        ("max(a)", 0, "two arguments"),
        ("a ** b", 5, "An exponent is a number"),
        ("a ** -33", 5, "at most 32"),
        ("a ** (1/0)", 5, "at most 32"),
        ("a / 0", 4, "Division by zero"),
        ("a > 1e999", 4, "at most 1e\\+30"),
        ("a > date('31/12/2024')", 9, "a date such as"),
        ("(" * 21 + "a" + ")" * 21, 20, "nested at most 20"),
        ("a" + " * (b + a" * 9 + " + b * a" + ")" * 9, 38, "unfinished parts"),
    ],
)
def test_an_error_points_at_its_place(text, place, message):
    with pytest.raises(ValueError, match=message) as error:
        BoostedGPRegressor(terms=["a", text]).fit(X, a)
    heading, shown, pointer = str(error.value).split("\n")
    assert heading.startswith(f"terms[1], at character {place + 1}:")
    assert shown[pointer.index("^") :].startswith(text[place : place + 10])


@pytest.mark.parametrize(
    "text",
    [
        "a+" * 10**6,
        "a+" * 10**5,
        "(" * 10**5,
        "-" * 10**5,
        "not " * 10**5,
        "(" * 12 + "a" + "**8)" * 12,
    ],
    ids=range(6),
)
def test_a_term_past_a_limit_is_refused(text):
    with pytest.raises(ValueError, match="at most") as error:
        BoostedGPRegressor(terms=[text]).fit(X, a)
    assert len(str(error.value)) < 400


def test_tanh_and_powers_are_saved(tmp_path):
    model = BoostedGPRegressor(terms=["tanh(a) * b**-1.5"], max_rounds=0).fit(X, np.tanh(a))
    save(model, tmp_path / "model.json")
    again = load(tmp_path / "model.json")
    assert again.terms_["text"] == ["tanh(a) * b**-1.5"]
    np.testing.assert_array_equal(again.predict(X), model.predict(X))
