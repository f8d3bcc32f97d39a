"""Round thresholds."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skdssgp._model.features import Kind
from skdssgp._training.preprocessing.thresholds import cuts_between
from tests.problems import seeds


@given(seeds, st.sampled_from([0, 1, 2, 9]), st.sampled_from([Kind.NUMBER, None]))
def test_thresholds_part_the_values_as_they_do_in_float32(seed, decimals, kind):
    values = np.random.default_rng(seed).lognormal(3, 1, 500).round(decimals)
    cuts = np.array(cuts_between(values, 0.0, 1.0, kind, 32))
    n_under = [
        np.sort(own).searchsorted(cuts, "right")
        for own in (values, np.float32(values).astype(float))
    ]
    assert n_under[0].tolist() == n_under[1].tolist() and 20 < len(cuts) <= 32
    assert (np.diff([0, *n_under[0], 500]) > 0).all()
    assert kind or not np.isin(cuts, values).any()


def test_thresholds_are_round():
    def cuts(values, n=16):
        return cuts_between(np.array(values, float), 0.0, 1.0, Kind.NUMBER, n)

    assert cuts([0, 1]) == [0] and cuts([20, 21, 22, 23]) == [20, 21, 22]
    assert cuts([10, 20]) == [15] and cuts([1.2, 1.3]) == [1.25]
    assert {cut % 1000 for cut in cuts(np.random.default_rng(0).uniform(0, 90_000, 5000))} == {0}
