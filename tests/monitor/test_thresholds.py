"""Where a cut-off lies between the lowest flagged score and the next one below."""

import numpy as np

from skdssgp.monitor._cutoffs import _thresholds


def test_a_threshold_keeps_clear_of_both_scores():
    below, lowest = np.sort(np.random.default_rng(0).random((2, 1000)), axis=0)
    places = (_thresholds(below, lowest) - below) / (lowest - below)
    assert (np.abs(places - 0.5) < 0.4).all()


def test_a_threshold_is_a_round_number():
    thresholds = _thresholds(below=np.array([0.1234, 0.04171]), lowest=np.array([0.2567, 0.04243]))
    assert thresholds.tolist() == [0.2, 0.042]


def test_a_threshold_parts_scores_that_are_neighbouring_floats():
    below = np.arange(1, 100) / 100
    lowest = np.nextafter(below, 1)
    np.testing.assert_array_equal(_thresholds(below, lowest), lowest)
