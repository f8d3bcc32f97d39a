"""What about a column makes it a reason."""

import re

import numpy as np
import pandas as pd
import pytest

from skdssgp import BoostedGPRegressor, ScorecardClassifier
from skdssgp.explain import reasons
from tests.export import consumers
from tests.export.cases import awkward, case
from tests.helpers import mixed

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "years": RNG.integers(-1, 20, 900),
        "debt": RNG.lognormal(0, 0.7, 900),
        "net income": np.where(RNG.random(900) < 0.1, np.nan, RNG.lognormal(1, 0.5, 900)),
        "home": RNG.choice(np.array(["own", "rent", None]), 900),
        "fines": np.arange(900) // 899 * 9000,
        "member": RNG.random(900) < 0.3,
        "joined": pd.Timestamp("2020") + pd.to_timedelta(RNG.integers(0, 900, 900), "D"),
    }
)
RATIO = "debt / `net income` > 0.4"


@pytest.mark.parametrize(
    ("texts", "cells", "expected"),
    [
        (["years <= 6"], {"years": 2}, "years <= 6"),
        (["years < 6"], {"years": -50}, "years < 6"),
        (["years >= 6"], {"years": 6}, "years >= 6"),
        (["years <= 16", "years <= 5", "years <= 2"], {"years": 1}, "years <= 5"),
        (["years"], {"years": 15}, "years > 9"),
        (["3 < years <= 8"], {"years": 5}, "3 < years <= 8"),
        (["fines"], {"fines": 500}, "fines > 10"),
        (["years == 3"], {"years": 3}, "years is 3"),
        (["log(debt) > 0"], {"debt": 3}, "debt > 1"),
        (["missing(`net income`)"], {"net income": np.nan}, "net income is missing"),
        (["1 - missing(`net income`)"], {"net income": 2}, "net income is not missing"),
        (["home != 'own'"], {"home": "rent"}, "home is rent"),
        (["home != 'own'"], {"home": None}, "home is missing"),
        (["{'own': 0, 'rent': 0.5}.get(home, 2)"], {"home": "boat"}, "home is another category"),
        (["joined"], {"joined": X.joined.max()}, "joined > date('2021-04-03')"),
        (["1 - member"], {"member": False}, "member is False"),
        (
            ["joined > date('2021-03-01')"],
            {"joined": X.joined.max()},
            "joined > date('2021-03-01')",
        ),
        (
            ["max(years - 3 * debt, 0) / 7"],
            {"years": 19, "debt": 1},
            "years: years - 3 * debt > 6.44",
        ),
        ([RATIO], {"debt": 0.7, "net income": 0.9}, "net income: debt / net income > 0.4"),
        ([f"1 - ({RATIO})"], {"debt": 0.2, "net income": 2.7}, "debt: debt / net income <= 0.4"),
        (
            ["(years > 17) * member", "(years < 2) * (1 - member)"],
            {"years": 0, "member": False},
            "years < 2",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Column .home. has unseen")
def test_the_first_reason(texts, cells, expected):
    model = BoostedGPRegressor(terms=texts, max_rounds=0, random_state=0)
    model.fit(X, model.fit(X, X.debt).transform(X).sum(axis=1))
    assert reasons(model, X[:1].assign(**cells), 1, detail=True)[0, 0] == expected


@pytest.mark.parametrize("name", ["BoostedGPClassifier-2", "BoostedGPClassifier-3", "card"])
def test_each_detail_is_true_of_its_row_and_names_its_reason(name):
    model, rows = case(name.replace("card", "BoostedGPClassifier-2"))
    model = ScorecardClassifier().fit(*mixed(600)) if name == "card" else model
    pairs = zip(reasons(model, rows, 5), reasons(model, rows, 5, detail=True), strict=True)
    for (names, details), row in zip(pairs, rows.to_dict("records"), strict=True):
        for column, detail in zip(names, details, strict=True):
            if column is None or pd.isna(row[column]):
                assert detail == (column and f"{column} is missing")
            elif row[column] in ("pink", 99):
                assert detail == f"{column} is another category"
            elif column in ("colour", "size"):
                assert detail == f"{column} is {row[column]}"
            else:
                condition = re.sub(r" is not missing", " > -1e308", detail).replace(" is ", " == ")
                assert eval(condition, {column: row[column]})


@pytest.mark.parametrize("engine", consumers.SQL)
@pytest.mark.parametrize("name", ["BoostedGPClassifier-3", "awkward"])
def test_sql_gives_the_same_details(engine, name):
    model, rows = awkward() if name == "awkward" else case(name)
    assert engine(model, rows, 4, detail=True) == reasons(model, rows, 4, detail=True).tolist()
