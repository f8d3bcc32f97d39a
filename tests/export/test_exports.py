"""Every export against the estimator."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skdssgp import BoostedGPClassifier, DSSGPClassifier, export
from skdssgp._model.operators import Instruction, Op
from tests import reference
from tests.data.test_tables import FRAME_FORMS
from tests.export import consumers
from tests.export.cases import (
    CASES,
    TEXTS,
    A,
    assert_agrees,
    awkward,
    case,
    edge_case,
    holding,
    powers_case,
)
from tests.helpers import linear, mixed, quick
from tests.problems import EDGES

every_consumer = pytest.mark.parametrize("consumer", consumers.EXECUTABLE)
EXPORTERS = [getattr(export, name) for name in export.__all__ if name != "to_html"]


@every_consumer
@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_fitted_models(consumer, name):
    assert_agrees(consumer, *case(name))


@every_consumer
@pytest.mark.parametrize("op", Op)
@pytest.mark.slow
def test_every_operator_at_its_edges(consumer, op):
    model, X = edge_case(op)
    if consumer is consumers.postgresql and op is Op.DIV:
        # Its query reads so small a dividend as zero, which a divisor that is as small would show.
        X = X[(X.a != 1e-200) | (X.b != 1e-200)]
    assert_agrees(consumer, model, X)


@every_consumer
def test_powers_at_their_edges(consumer):
    assert_agrees(consumer, *powers_case())


@pytest.mark.parametrize("dialect", ["sqlite", "postgresql"])
def test_sql_is_linear_in_the_powers(dialect):
    extra = Instruction(Op.POWER, 0, 0, 3.0), Instruction(Op.ADD, 0, A)
    ten, twenty = (len(export.to_sql(squared(n, extra)[0], dialect=dialect)) for n in (10, 20))
    assert twenty < 2.3 * ten


@every_consumer
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_random_deep_cascades(consumer, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.choice([*EDGES, *rng.normal(size=30)], (60, 3)), columns=list("abc"))
    ops = tuple(Op)[1:] if seed % 2 else (Op.ADD, Op.SUB, Op.MUL, Op.DIV)
    layers = [
        [*reference.random_instructions(rng, 80, 3, ops), Instruction(Op.ADD, 0, A + 2 + p)]
        for p in range(16)
    ]
    layers = [[Instruction(Op.ADD, 0, A + 2 + p), *layer] for p, layer in enumerate(layers)]
    model = holding(layers, X, (0.0,) * 15 + (1.0,))
    scores = consumer(model, X)[2]
    # Long programs blow up the last bit of a tanh on a few rows.
    assert np.isclose(scores, model.decision_function(X), rtol=1e-6, atol=1e-6).mean() > 0.9


def squared(times, extra=()):
    X = pd.DataFrame({"a": [0, 1e-3, 0.5, 1, -1, 1 + 1e-12, 2, 1e30]})
    return holding(
        [[Instruction(Op.ADD, 0, A), *[Instruction(Op.MUL, 0, 0), *extra] * times]], X
    ), X


@every_consumer
@pytest.mark.parametrize("extra", [(), (Instruction(Op.DIV, 0, 0), Instruction(Op.ADD, 0, A))])
def test_a_register_squared_forty_times(consumer, extra):
    assert_agrees(consumer, *squared(40, extra))


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_size_is_linear_in_the_squarings(exporter):
    twenty, forty = (len(str(exporter(squared(times)[0]))) for times in (20, 40))
    assert forty < 2.3 * twenty


@every_consumer
@pytest.mark.parametrize("kind", [DSSGPClassifier, BoostedGPClassifier])
def test_an_array_with_a_large_mean(consumer, kind):
    X, y = linear(300)
    X += 1e9
    model, frame = quick(kind).fit(X, y > 0), pd.DataFrame(X).add_prefix("x")
    assert_agrees(consumer, model, frame, X)
    np.testing.assert_allclose(
        consumers.text_scores(model, frame), model.decision_function(X), atol=1e-4
    )


@every_consumer
@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
def test_a_constant_model(consumer):
    X = pd.DataFrame({"a": np.ones(9)})
    assert_agrees(consumer, quick(BoostedGPClassifier).fit(X, np.arange(9) < 3), X)


@every_consumer
def test_awkward_names_and_categories(consumer):
    assert_agrees(consumer, *awkward())


def test_awkward_text_stays_text():
    model, X = awkward()
    text, page = export.to_text(model), model._repr_mimebundle_()["text/html"]
    assert all(repr(category) in text for category in TEXTS) and "`new\\nline\\\\`" in text
    assert "</pre><script>" not in page and "&lt;/pre&gt;&lt;script&gt;" in page
    np.testing.assert_allclose(
        consumers.sympy_scores(model, X), model.decision_function(X), atol=1e-6
    )
    latex = export.to_latex(model)
    assert not re.search(r"(?<!\\)[$%#]|\\frac", latex)
    assert latex.count("{") - latex.count(r"\{") == latex.count("}") - latex.count(r"\}")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.slow
def test_latex_compiles(tmp_path):
    models = [case(name)[0] for name in CASES] + [awkward()[0]] + [edge_case(op)[0] for op in Op]
    body = "".join(map(export.to_latex, models)).replace("日", "")  # needs a font of its own
    preamble = r"\documentclass{article}\usepackage{amsmath}\allowdisplaybreaks\begin{document}"
    (tmp_path / "model.tex").write_text(preamble + body + r"\end{document}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "model.tex"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout[-1000:]


def test_one_sympy_expression():
    X, y = linear(300, 2)
    model = quick(DSSGPClassifier).fit(X, y)
    expression, symbols = export.to_sympy(model), sympy.symbols("x0 x1")
    np.testing.assert_allclose(
        sympy.lambdify(symbols, expression)(*X.T), model.decision_function(X), atol=1e-9
    )
    point = dict(zip(symbols, X[0], strict=True))
    assert float(expression.subs(point)) == pytest.approx(model.decision_function(X)[0])
    slope = np.diff(model.decision_function(X[:1] + np.array([[0, 0], [1e-7, 0]])))[0] / 1e-7
    assert float(expression.diff(symbols[0]).subs(point)) == pytest.approx(slope, rel=1e-3)
    with pytest.raises(ValueError, match="steps=True"):
        export.to_sympy(squared(40, [Instruction(Op.DIV, 0, 0), Instruction(Op.ADD, 0, A)])[0])


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_the_python_module_takes_what_the_estimator_takes():
    model, X = case("BoostedGPClassifier-2")[0], mixed(50)[0]
    for form in *FRAME_FORMS.values(), pd.DataFrame.to_numpy, lambda X: X.to_numpy().tolist():
        assert_agrees(consumers.python, model, form(X))
    X, y = linear(200)
    assert_agrees(consumers.python, quick(DSSGPClassifier).fit(X, y), sparse.csr_array(X))
    assert re.findall(r"^(?:import|from) (\w+)", export.to_python(model), re.MULTILINE) == [
        "datetime",
        "re",
        "warnings",
        "decimal",
        "numpy",
    ]


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_only_a_fitted_classifier_is_exported(exporter):
    with pytest.raises(NotFittedError):
        exporter(DSSGPClassifier())
    with pytest.raises(TypeError, match="got LogisticRegression"):
        exporter(make_pipeline(LogisticRegression()))


def test_bad_arguments_are_named():
    model = case("DSSGPClassifier-2")[0]
    for name, value in ("dialect", "oracle"), ("table", ""), ("keep_columns", ["Score"]):
        with pytest.raises(ValueError, match=name):
            export.to_sql(model, **{name: value})
    with pytest.raises(ValueError, match="prefix"):
        export.to_c(model, prefix="a b")
