"""Rating tables, multiplied out as an actuary would."""

import numpy as np
import pandas as pd
import pytest

from skdssgp import BoostedGPRegressor
from skdssgp.explain import rating_table
from tests.explain.test_scorecard import rows_by_bin
from tests.helpers import mixed


def policies():
    rng, X = np.random.default_rng(0), mixed(2000)[0]
    X["years"] = rng.uniform(0.1, 1, 2000)
    rates = np.exp((X.age - 50) / 40 + 0.5 * (X.colour == "red") - 0.4 * X.member)
    return X, rng.poisson(rates * X.years)


@pytest.mark.parametrize(("term", "tolerance"), [("age > 40", 1e-12), ("age", 0.1)])
@pytest.mark.parametrize("has_offset", [True, False])
def test_the_relativities_multiply_up_to_the_rate(term, tolerance, has_offset):
    X, claims = policies()
    y, weights = (claims, None) if has_offset else (claims / X.years, X.years)
    model = BoostedGPRegressor(
        loss="poisson",
        offset="log(years)" if has_offset else None,
        terms=[term, "colour == 'red'", "member"],
        max_rounds=0,
    ).fit(X, y, weights)
    table = rating_table(model, X, y, weights)
    assert [*table] == [
        "column",
        "bin",
        "relativity",
        "exposure",
        "observed",
        "fitted",
        "base_rate",
    ]
    assert set(table["column"]) == {"age", "colour", "member"}
    expected = model.predict(X) / (X.years if has_offset else 1)
    rates = np.full(len(X), table["base_rate"])
    for line, rows in rows_by_bin(table, X):
        rates[rows] *= line.relativity
        assert line.exposure == pytest.approx(X.years[rows].sum())
        if rows.any():
            assert line.observed == pytest.approx(claims[rows].sum() / line.exposure)
            assert line.fitted == pytest.approx((expected * X.years)[rows].sum() / line.exposure)
    np.testing.assert_allclose(rates, expected, rtol=tolerance)
    frame = pd.DataFrame(table)
    assert (frame.relativity[frame.groupby("column").exposure.idxmax()] == 1).all()


def test_a_model_without_terms_has_only_its_base_rate():
    X, claims = policies()
    model = BoostedGPRegressor(loss="poisson", offset="log(years * age)", max_rounds=0)
    table = rating_table(model.fit(X, claims), X, claims)
    assert table["base_rate"] == pytest.approx(claims.sum() / (X.years @ X.age), rel=1e-4)
    assert pd.DataFrame(table).empty


def test_what_has_no_rating_table_is_named():
    X, claims = policies()
    model = BoostedGPRegressor(offset="log(years)", terms=["age * member"], max_rounds=0)
    with pytest.raises(ValueError, match="needs a log link"):
        rating_table(model.fit(X, claims), X, claims)
    with pytest.raises(ValueError, match="term_2 reads 'age', 'member'"):
        rating_table(model.set_params(loss="poisson").fit(X, claims), X, claims)
