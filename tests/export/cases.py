"""Fitted and hand-made models for the tests of exports, formulas and plots."""

import functools
from dataclasses import replace

import numpy as np
import pandas as pd

from skdssgp import BoostedGPClassifier, CascadeGPClassifier, DSSGPClassifier
from skdssgp._model.features import NumericFeature
from skdssgp._model.model import DecisionFunction
from skdssgp._model.operators import FUNCTIONS, LIMIT, N_REGISTERS, Instruction, Op
from skdssgp._model.program import Program
from tests.export import consumers
from tests.helpers import QUICK, mixed, quick
from tests.problems import EDGES, EXPONENTS

A, B = N_REGISTERS, N_REGISTERS + 1
CASES = {
    **{f"{kind.__name__}-{n}": (kind, n, {}) for kind in QUICK for n in (2, 3)},
    "vote": (
        CascadeGPClassifier,
        2,
        {"combine": "vote", "n_runs": 3, "fitness": "sse", "random_state": 6},
    ),
    "calibrated": (CascadeGPClassifier, 3, {"fitness": "sse"}),
    "unaided": (DSSGPClassifier, 3, {"scale": False, "calibrate": False, "random_state": 2}),
    "every function": (DSSGPClassifier, 3, {"function_set": list(FUNCTIONS), "fitness": "sse"}),
    "averaged": (BoostedGPClassifier, 2, {"n_runs": 2, "function_set": list(FUNCTIONS)}),
}


NAMES = [
    "N",
    "lambda",
    "select",
    "r0",
    "a b",
    "a_b",
    "5%",
    "größe",
    "q\"u'o`te",
    "*/ $x^$ ??/",
    "new\nline\\",
    "v1",
    "label",
]
TEXTS = [
    "it's",
    '"); DROP TABLE t; --',
    "*/",
    "$\\frac$",
    "a\nb",
    "\\",
    "é日",
    "{0}%s",
    "</pre><script>",
]


@functools.cache
def case(name):
    """A model, and rows with unseen categories, new gaps and values out of range."""
    kind, n_classes, parameters = CASES[name]
    X = mixed(120, seed=1)[0].astype({"age": "Int64", "size": "Int64"})
    X.loc[:3, "colour"], X.loc[4:7, "size"], X.loc[8:11, "size"] = "pink", 99, None
    X.loc[12:15, "age"], X.loc[16:19, "age"], X.loc[20:23, "income"] = None, 2_000_000_000, -1e300
    return quick(kind, **parameters).fit(*mixed(800, n_classes)), X


def holding(programs, X, weights=None):
    """An estimator whose score is a sum of the given programs on the raw columns."""
    model = DSSGPClassifier(max_blocks=1, n_runs=1).fit(
        pd.DataFrame(np.eye(2, X.shape[1]), columns=X.columns), [0, 1]
    )
    features = tuple(NumericFeature(k, 0.0, -LIMIT, LIMIT, 0.0, 1.0) for k in range(X.shape[1]))
    function = DecisionFunction(
        features, tuple(map(Program.of, programs)), weights or (1.0,) * len(programs)
    )
    model._set_fitted_state(
        replace(model._state, model=replace(model._state.model, functions=(function,)))
    )
    return model


def edge_case(op):
    X = pd.DataFrame([[a, b] for a in EDGES for b in EDGES], columns=["a", "b"])
    return holding([[Instruction(Op.ADD, 0, A), Instruction(op, 0, B, 1.0)]], X), X


def powers_case():
    """A term for each exponent, which reads a column that is 1 on the rows of the others."""
    bases = [*EDGES, -1.7, 0.4, -1e-45, 1e-200, 2e9]
    X = np.ones((len(EXPONENTS), len(bases), len(EXPONENTS)))
    programs = []
    for k, exponent in enumerate(EXPONENTS):
        X[k, :, k] = bases
        programs.append([Instruction(Op.ADD, 0, A + k), Instruction(Op.POWER, 0, 0, exponent)])
    X = pd.DataFrame(X.reshape(-1, len(EXPONENTS))).add_prefix("x")
    return holding(programs, X), X


@functools.cache
def awkward():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, len(NAMES))), columns=NAMES)
    X["text'$"] = np.array(TEXTS)[codes := rng.integers(len(TEXTS), size=1500)]
    y = np.where(X[NAMES].sum(axis=1) + 3 * (codes % 3 - 1) > 0, "y'es\\", 'n"o $_$')
    model = BoostedGPClassifier(random_state=0).fit(X, y)
    assert model.feature_importances_.all()
    return model, X[:60]


def assert_agrees(consumer, model, X, rows=None):
    labels, probabilities, scores = consumer(model, X)
    rows = X if rows is None else rows
    # PostgreSQL cannot underflow, so its query reads a score below 1e-100 as zero.
    if hasattr(model, "decision_function"):
        expected = model.decision_function(rows)
    else:
        expected = np.diff(np.log(model.predict_proba(rows)))[:, 0]
    sizes = np.abs(expected).reshape(len(labels), -1).max(axis=1)
    clear = (consumer is not consumers.postgresql) | (sizes == 0) | (sizes > 1e-100)
    assert np.array(labels)[clear].tolist() == model.predict(rows)[clear].tolist()
    np.testing.assert_allclose(probabilities, model.predict_proba(rows), atol=1e-9)
    if scores is not None:
        np.testing.assert_allclose(scores, expected, rtol=1e-12, atol=1e-8)
