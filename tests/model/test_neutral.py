"""Unseen and missing categories in conditions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from skdssgp import BoostedGPClassifier
from skdssgp._model.features import CategoryFeature, Column, Kind
from skdssgp._model.operators import N_REGISTERS, WITH_THRESHOLD, Instruction, Op
from tests import reference
from tests.export import consumers
from tests.export.cases import assert_agrees, holding
from tests.helpers import quick

pytestmark = pytest.mark.filterwarnings("ignore:Column '.*' has (mostly )?unseen")
SHARES = 0.5, 0.25, 0.25


@pytest.mark.parametrize("op", sorted(WITH_THRESHOLD))
@pytest.mark.parametrize("threshold", [-0.5, 0.0, 1.0])
def test_a_neutral_cell_gets_the_mean_of_the_known_ones(op, threshold):
    X = pd.DataFrame({"a": ["x", "y", "z", "new", None]})
    model = holding(
        [[Instruction(Op.LOAD, 0, 0, 3.0), Instruction(op, 0, N_REGISTERS, threshold)]], X
    )
    feature = CategoryFeature(0, (-1.0, 0.5, 2.0), 0.0, 0.0, (*SHARES, 0.0, 0.0))
    own = replace(
        model._state.model,
        columns=(Column("a", ("x", "y", "z"), Kind.TEXT),),
        functions=(replace(model._state.model.functions[0], features=(feature,)),),
    )
    model._set_fitted_state(replace(model._state, model=own))
    known = reference.MEANING[op](np.full(3, 3.0), np.array(feature.values), threshold)
    expected = [*known, known @ SHARES, known @ SHARES]
    np.testing.assert_allclose(model.decision_function(X), expected, atol=0.02)
    np.testing.assert_allclose(consumers.text_scores(model, X), model.decision_function(X))
    for consumer in consumers.python, consumers.sqlite:
        assert_agrees(consumer, model, X)


@pytest.mark.parametrize("functions", [("compare",), ("gate",), ("hinge",)])
@pytest.mark.parametrize("rare_rate", [0.05, 0.95])
def test_an_unseen_category_gets_a_risk_between_the_known_ones(functions, rare_rate):
    X = pd.DataFrame({"kind": ["a", "b", "b"] * 1500})
    y = np.random.default_rng(0).random(len(X)) < np.where(X.kind == "a", rare_rate, 1 - rare_rate)
    model = quick(BoostedGPClassifier, function_set=functions).fit(X, y)
    scores = model.decision_function(pd.DataFrame({"kind": ["a", "b", "new", None]}))
    np.testing.assert_allclose(scores[2:], (scores[0] + 2 * scores[1]) / 3, atol=0.01)
