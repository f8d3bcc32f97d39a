"""The centre and the scale of a numeric column."""

import numpy as np
import pytest

from skdssgp._model.features import Kind
from skdssgp._training.preprocessing.scaling import numeric_feature


def centre_and_scale(values):
    feature = numeric_feature(0, Kind.NUMBER, values, low=values.min(), high=values.max())
    return feature.centre, feature.scale


@pytest.mark.parametrize("n_distinct", [2, 5, 100])
@pytest.mark.parametrize("sentinels", [[-99_999], [99_999], [-99_999, -88_888]])
def test_sentinels_move_neither_the_centre_nor_the_scale(n_distinct, sentinels):
    values = np.resize(np.arange(1.0, n_distinct + 1), 400)
    with_sentinels = np.append(values, np.resize(sentinels, 600))
    assert centre_and_scale(with_sentinels) == centre_and_scale(values)
