"""The folded formula that a reader sees, against the estimator."""

import re

import numpy as np
import pytest

from skdssgp import BoostedGPClassifier, export
from skdssgp._model.operators import Op
from tests.export import consumers
from tests.export.cases import CASES, case, edge_case, powers_case
from tests.helpers import mixed


@pytest.mark.parametrize("reader", [consumers.text_scores, consumers.sympy_scores])
@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_what_is_read_is_what_predicts(reader, name):
    model, X = case(name)
    np.testing.assert_allclose(reader(model, X), model.decision_function(X), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("op", Op)
def test_every_operator_can_be_read(op):
    model, X = edge_case(op)
    for reader in consumers.text_scores, consumers.sympy_scores:
        np.testing.assert_allclose(
            reader(model, X), model.decision_function(X), rtol=1e-9, atol=1e-9
        )
    assert (
        ("nonzero" in export.to_text(model))
        == (op in (Op.DIV, Op.LOG))
        == (r"\neq 0" in export.to_latex(model))
    )


@pytest.mark.parametrize("reader", [consumers.text_scores, consumers.sympy_scores])
def test_powers_can_be_read(reader):
    model, X = powers_case()
    X = X[~(X.abs().lt(1e-9) & X.ne(0)).any(axis=1)]  # Python refuses a power that overflows
    np.testing.assert_allclose(reader(model, X), model.decision_function(X), rtol=1e-9)


def test_only_an_earlier_program_is_called_a_layer():
    assert "layer" not in export.to_text(edge_case(Op.TANH)[0])
    assert "layer1 = tanh(" in export.to_text(case("vote")[0])


def test_text_is_in_the_users_units():
    X, _ = mixed(2000)
    text = export.to_text(
        BoostedGPClassifier(function_set=["compare", "gate"], random_state=0).fit(
            X, (X.age > 37) & (X.colour == "red")
        )
    )
    assert re.search(r"\(age (>|<=) 37\)", text)
    assert re.search(r"\(colour (not )?in \{'(red|blue|green)'", text)
