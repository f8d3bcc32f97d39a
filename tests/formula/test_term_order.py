"""The order of the terms in a model's text."""

import re

import numpy as np
import pandas as pd

from skdssgp import BoostedGPRegressor
from skdssgp.export import to_text


def test_terms_are_written_in_the_order_of_their_numbers():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=list("abcd"))
    model = BoostedGPRegressor(terms=["a", "b * c", "d"], max_rounds=0)
    text = to_text(model.fit(X, X.a + 2 * X.b * X.c - 3 * X.d))
    assert re.findall(r"# term_(\d)", text) == ["1", "2", "3"]
