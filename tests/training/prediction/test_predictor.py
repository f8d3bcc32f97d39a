"""Scores and probabilities."""

import copy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from skdssgp import BoostedGPClassifier
from tests.helpers import QUICK, mixed, quick


@given(
    arrays(
        float,
        st.tuples(st.integers(2, 25), st.integers(1, 3)),
        elements=st.floats(allow_infinity=False),
    ),
    st.sampled_from(list(QUICK)),
    st.integers(2, 3),
)
@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_finite_table_gives_consistent_answers(X, kind, n_classes):
    model = quick(kind, n_runs=1, **{} if kind is BoostedGPClassifier else {"max_blocks": 3})
    model = copy.deepcopy(model.fit(X, np.arange(len(X)) % n_classes))
    probabilities = model.predict_proba(X)
    assert np.isfinite(model.decision_function(X)).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), model.predict(X))


def test_one_row_is_scored_as_in_a_batch():
    X, y = mixed(300)
    model = quick(BoostedGPClassifier).fit(X, y)
    rows = [pd.DataFrame([row]) for row in X[:30].to_dict("records")]
    assert [model.decision_function(row)[0] for row in rows] == model.decision_function(
        X[:30]
    ).tolist()
