"""The paper's measures."""

import numpy as np
import pytest

from skdssgp import BalancedBlockGPClassifier, DSSGPClassifier, metrics
from tests.helpers import linear, quick


def test_the_papers_measures():
    truth, predicted = list("aaaabb"), list("aaabba")
    assert metrics.detection_rate(truth, predicted) == 0.5
    assert metrics.false_positive_rate(truth, predicted) == 0.25
    assert metrics.detection_rate(truth, predicted, pos_label="a") == 0.75
    assert metrics.detection_rate(truth, predicted, sample_weight=[1, 1, 1, 1, 3, 1]) == 0.75
    with pytest.raises(ValueError, match="pos_label"):
        metrics.detection_rate(list("abc"), list("abc"))
    assert metrics.degenerate_share(quick(BalancedBlockGPClassifier).fit(*linear())) == 0
    with pytest.warns(UserWarning, match="only one class"):
        assert (
            metrics.degenerate_share(quick(DSSGPClassifier).fit(np.ones((9, 1)), np.arange(9) < 3))
            == 1
        )
