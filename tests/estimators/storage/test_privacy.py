"""What a stored model and a warning give away of single rows."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skdssgp import (
    BoostedGPClassifier,
    BoostedGPRegressor,
    DSSGPClassifier,
    DSSGPRegressor,
    ScorecardClassifier,
    save,
)
from skdssgp._model.features import Kind
from skdssgp._training.preprocessing.scaling import round_range
from tests.helpers import QUICK, quick

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "email": [f"user{k}@mail.example" for k in RNG.permutation(400) // 4],
        "name": [f"Name {k // 2}" for k in range(400)],
        "town": ["Hamlet", "Hamlet", *RNG.choice(["North", "South"], 398)],
        "salary": RNG.lognormal(10, 0.5, 400).round(2),
    }
)
SCORE = 3 * np.log(X.salary) + 3 * (X.town == "North") - 31.5 + RNG.normal(0, 0.1, 400)


@pytest.mark.parametrize(
    "model",
    [
        *(quick(kind, max_terms=2, interaction_cst="no_interactions") for kind in QUICK),
        ScorecardClassifier(BoostedGPClassifier(max_terms=2, random_state=0)),
        BoostedGPRegressor(max_terms=2, random_state=0),
        DSSGPRegressor(max_rounds=1, max_instructions=6, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_no_row_can_be_read_from_a_file_a_pickle_or_a_warning(model, tmp_path):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(X, SCORE > 0 if hasattr(model, "predict_proba") else SCORE)
    save(model, tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text() + "".join(str(w.message) for w in caught)
    for content in text.encode(), pickle.dumps(model):
        assert b"North" in content
        assert not any(word in content for word in (b"@mail", b"Name ", b"Hamlet"))
    assert not any(repr(salary) in text for salary in X.salary.tolist() if salary % 1)


def test_a_pruned_model_forgets_the_columns_that_it_no_longer_reads():
    rows = X[["town", "salary"]]
    model = BoostedGPRegressor(random_state=0).fit(rows, SCORE + X.salary / 500)
    assert b"North" in pickle.dumps(model) and b"North" not in pickle.dumps(model.pruned(1))


def test_a_column_that_was_not_read_is_learnt_by_a_warm_start():
    rows = X[["email", "salary"]]
    model = quick(DSSGPClassifier, warm_start=True, max_terms=1, interaction_cst="no_interactions")
    model.fit(rows, X.salary > 2e4)
    assert not any("email" in text for text in model.population_["text"])
    y = X.email < "user5"
    assert model.set_params(max_terms=None).fit(rows, y).score(rows, y) > 0.8


def test_a_rare_category_is_kept_if_a_term_names_it_or_its_rows_are_counts():
    model = BoostedGPRegressor(terms=["town == 'Hamlet'"], max_rounds=0)
    assert model.fit(X[["town"]], X.town == "Hamlet").predict(X[:1]) == pytest.approx(1, abs=0.01)
    table = pd.DataFrame({"town": ["a", "a", "b", "b"]})
    model = quick(BoostedGPClassifier).fit(table, [0, 1, 0, 1], [900, 100, 200, 800])
    np.testing.assert_allclose(model.predict_proba(table)[::2, 1], [0.1, 0.8], atol=0.02)


@given(st.lists(st.floats(-1e300, 1e300), min_size=2, max_size=2, unique=True))
def test_a_round_range_covers_the_cells_and_keeps_their_signs(ends):
    low, high = sorted(ends)
    least, most = round_range(low, high, Kind.NUMBER)
    assert least <= low and high <= most <= least + 1.21 * (high - low) + 2 * np.spacing(abs(most))
    assert np.sign([least, most]).tolist() == np.sign([low, high]).tolist()
