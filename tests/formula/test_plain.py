"""The bare formula, against the law that it came from and against the estimator."""

import functools
import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from skdssgp import BoostedGPRegressor, export
from skdssgp._estimators.wrappers.unwrapping import unwrap
from skdssgp._formula.evaluation import evaluate_nodes
from skdssgp._formula.graph import reachable
from skdssgp._formula.lowering import exported_roots
from skdssgp._model.operators import EXP_HIGH, EXP_LOW, LIMIT
from skdssgp._utils.decimals import simple_fraction
from tests.export import consumers
from tests.export.cases import CASES, awkward, case
from tests.export.test_exports import squared
from tests.helpers import mixed

X = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (200, 5)), columns=list("abcde"))
LIMITS = EXP_LOW, EXP_HIGH, LIMIT
LAWS = [
    "a * b",
    "a * b / c - d * exp(-e**2 / 2)",
    "2 * a / (b + c)**3",
    "a**3 * b**2 / (3 * c**2) + 1",
    "sin(2 * a) - log(b) / 3",
    "b * (1 - exp(-2 * a))",
    "2.37 * a**0.3 * tanh(b) / (c + 0.7)",
    "2 * a**(1/3) / 3 - 5 / b",
    "a / sqrt(9 - b)",
    "log(abs(a - 3))",
]


def with_weights(model, weights, intercept=0.0):
    own = model._state.model
    function = replace(own.functions[0], weights=weights, intercept=intercept)
    model._set_fitted_state(replace(model._state, model=replace(own, functions=(function,))))
    return model


@functools.cache
def holding(formula, clip=False):
    """A regressor that is just this formula."""
    model = BoostedGPRegressor(terms=[formula], max_rounds=0, clip=clip).fit(X, X.a)
    return with_weights(model, (1.0,) * model._state.model.n_terms)


def values(expression, rows=X):
    return sympy.lambdify([*map(sympy.Symbol, rows)], expression)(*rows.to_numpy().T)


def equation(model):
    return export.to_latex(model, plain=True).split("\n")[1].removeprefix(r"\hat{y} &= ")


@pytest.mark.parametrize("clip", [False, True])
@pytest.mark.parametrize("law", LAWS)
def test_the_formula_is_the_law(law, clip):
    model = holding(law, clip)
    assert export.to_sympy(model, plain=True) - sympy.sympify(law) == 0
    assert f"\nscore = {law}\n" in export.to_text(model)


@pytest.mark.parametrize("law", ["a * b / c", "a * b**2 / 2", "3 * sqrt(a) - 2 * b / c"])
def test_a_fitted_law_cancels(law):
    model = BoostedGPRegressor(random_state=0).fit(X, values(expected := sympy.sympify(law)))
    assert export.to_sympy(model, plain=True) == expected


def test_a_root_is_written_so_that_it_is_real():
    assert export.to_sympy(holding("sqrt(a - b - 5)"), plain=True) == sympy.sympify(
        "sqrt(b - a + 5)"
    )
    assert equation(holding("(a - 2)**1.5")) == r"{\lvert a - 2 \rvert}^{\frac{3}{2}}"


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a * b / c / c / 2", r"\frac{a \cdot b}{2 \cdot {c}^{2}}"),
        ("(a + b) / (c + 0.5)", r"\frac{a + b}{c + \frac{1}{2}}"),
        ("-2.37 * sqrt(a) * b**-2", r"-\frac{2.37 \cdot \sqrt{a}}{{b}^{2}}"),
        ("exp(-a) * (b > 2)", r"\exp\left(-a\right) \cdot [b > 2]"),
    ],
)
def test_latex_is_set_as_in_print(formula, expected):
    assert equation(holding(formula)) == expected
    assert "&= 0 " not in export.to_latex(holding(formula))


def test_constants_that_cancel_up_to_rounding_are_gone():
    model = BoostedGPRegressor(terms=["a - 0.1", "b - 0.2"], max_rounds=0).fit(X, X.a + X.b)
    assert str(export.to_sympy(with_weights(model, (1.0, 1.0), 0.3), plain=True)) == "a + b"


def test_a_distant_origin_is_not_multiplied_out():
    far = X[["a"]] + 1e9
    model = BoostedGPRegressor(terms=["a - 1e9"], max_rounds=0).fit(far, 0.123456789 * X.a)
    np.testing.assert_allclose(consumers.text_scores(model, far), model.predict(far), atol=1e-8)


def test_the_text_lists_the_guards_that_it_leaves_out():
    text = export.to_text(holding("exp(a) / b"))
    assert (
        "divide by 0" in text
        and "exp is clipped to [-700, 88]" in text
        and "sin" not in text.split()
    )


FORMS = [
    *(f"({{0}} {sign} {{1}})" for sign in "+-*/"),
    *(f"{name}({{0}})" for name in ("sqrt", "tanh", "abs", "sin")),
    *(f"({{0}})**{exponent}" for exponent in (2, 3, -1, 1.5, -0.3)),
    "({0} / 3)",
    "(1 - {0})",
    "max({0}, {1})",
]


def longer(shorter):
    return st.builds(str.format, st.sampled_from(FORMS), shorter, shorter)


@settings(max_examples=30)
@given(longer(longer(longer(st.sampled_from(["a", "b", "2.37"])) | st.just("c"))))
def test_the_formula_predicts_wherever_it_is_defined(formula):
    model = holding(f"{formula} * d")
    with np.errstate(all="ignore"):
        expression = export.to_sympy(model, plain=True)
        plain = np.broadcast_to(values(expression), len(X))
    is_defined = np.isfinite(plain)
    assert is_defined.mean() > 0.3
    np.testing.assert_allclose(plain[is_defined], model.predict(X)[is_defined], 1e-7, 1e-7)


@pytest.mark.parametrize(
    "exporter", [export.to_latex, functools.partial(export.to_sympy, steps=True)]
)
def test_size_is_linear_in_the_squarings(exporter):
    twenty, forty = (len(str(exporter(squared(n)[0], plain=True))) for n in (20, 40))
    assert forty < 2.5 * twenty


def is_guarded(model, rows):
    """Whether each row has a divisor of zero, or an argument that is clipped."""
    own, table = unwrap(model).model, unwrap(model).read(rows)
    cells = table.cells(np.arange(len(rows)), np.array(own.used_columns))
    found = evaluate_nodes(
        reachable(exported_roots(own)), dict(zip(own.used_columns, cells.T, strict=True))
    )
    guards = [
        node
        for node in found
        if node.op == "nonzero"
        or (
            node.op in ("min", "max")
            and any(node.args[1].equals(s * x) for x in LIMITS for s in (1, -1))
        )
    ]
    return sum((found[node] != found[node.args[0]] for node in guards), np.zeros(len(rows))) > 0


# In the model of every function, some guard acts on each row.
@pytest.mark.parametrize("name", [name for name in CASES if name != "every function"])
@pytest.mark.slow
def test_every_kind_of_model_has_one(name, monkeypatch):
    model = case(name)[0]
    rows = mixed(800, CASES[name][1])[0].dropna()[:100]
    assert "clipped" not in (latex := export.to_latex(model, plain=True)) and "nonzero" not in latex
    monkeypatch.setattr(export, "to_sympy", functools.partial(export.to_sympy, plain=True))
    with np.errstate(all="ignore"):
        scores = consumers.sympy_scores(model, rows)
    is_clear = ~is_guarded(model, rows)
    np.testing.assert_allclose(
        scores[is_clear], model.decision_function(rows)[is_clear], 1e-6, 1e-6
    )
    assert is_clear.mean() > 0.3


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.slow
def test_latex_compiles(tmp_path):
    models = [*(case(name)[0] for name in CASES), awkward()[0], *map(holding, LAWS)]
    body = "".join(export.to_latex(model, plain=True) for model in models).replace("日", "")
    preamble = r"\documentclass{article}\usepackage{amsmath}\allowdisplaybreaks\begin{document}"
    (tmp_path / "model.tex").write_text(preamble + body + r"\end{document}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "model.tex"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout[-1000:]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0.1 + 0.2 - 0.05, "1/4"),
        (-4 / 3, "-4/3"),
        (1e6 + 1e-9, "1000000"),
        (0.025, "1/40"),
        (0, "0"),
    ],
)
def test_simple_fractions(value, expected):
    assert simple_fraction(value) == Fraction(expected)


@pytest.mark.parametrize("value", [0.3, 9.8, 0.3333333, 1 + 1e-9, 1e-20, 1e20, np.inf, np.nan])
def test_other_numbers_are_no_simple_fractions(value):
    assert simple_fraction(value) is None
