"""A table of payments, and models of it that are fitted once."""

import functools

import numpy as np
import pandas as pd
from scipy.special import expit

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, ScorecardClassifier
from tests.helpers import QUICK, quick

COLUMNS = ["amount", "age", "channel"]
TERMS = ["log(amount)", "age", "channel == 'web'", "(age > 60) * (channel == 'web')"]


def payments(n_rows, seed=0, base=-4.0):
    """Some columns, the true chance of fraud, the label, and what else a modeller has."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "amount": rng.lognormal(3, 1, n_rows),
            "age": rng.integers(18, 80, n_rows).astype(float),
            "channel": rng.choice(["web", "shop", "phone"], n_rows),
            "month": rng.integers(1, 4, n_rows),
            "weight": rng.uniform(0.2, 3, n_rows),
        }
    )
    is_web = table.channel == "web"
    score = (
        base + np.log(table.amount) - 3 - (table.age - 50) / 30 + is_web * (1 + (table.age > 60))
    )
    table["chance"] = expit(score)
    table["fraud"] = (rng.random(n_rows) < table.chance).astype(int)
    table["kind"] = np.where(table.fraud, "fraud", np.where(table.age > 40, "old", "young"))
    table["claims"] = rng.poisson(10 * table.chance)
    table["cost"] = score + rng.normal(size=n_rows)
    return table


def given(kind, **parameters):
    return kind(**{"terms": TERMS, "max_rounds": 0, "random_state": 0} | parameters)


MODELS = {
    "sum": (given(BoostedGPClassifier), "fraud"),
    "weaker": (given(BoostedGPClassifier, terms=TERMS[:2]), "fraud"),
    "card": (ScorecardClassifier(), "fraud"),
    "programs": (quick(next(iter(QUICK)), fitness="sse"), "fraud"),
    "classes": (given(BoostedGPClassifier), "kind"),
    "squares": (given(BoostedGPRegressor), "cost"),
    "quantile": (given(BoostedGPRegressor, loss="quantile", quantile=0.8), "cost"),
    "poisson": (given(BoostedGPRegressor, loss="poisson"), "claims"),
    "tweedie": (given(BoostedGPRegressor, loss="tweedie", power=1.3), "claims"),
}


@functools.cache
def fitted(name):
    """A model, and the name of its target."""
    (model, target), table = MODELS[name], payments(6000, base=-3.0)
    return model.fit(table[COLUMNS], table[target]), target
