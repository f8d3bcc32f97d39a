"""What is measured in batches is what the rows give all at once."""

from functools import reduce

import numpy as np
import pytest

from skdssgp._estimators.wrappers.unwrapping import unwrap
from skdssgp.monitor._metrics import Summary, metrics_of
from skdssgp.monitor._scan import Scan
from skdssgp.monitor._shifts import RowSample
from tests.monitor.tables import fitted, payments


def scan_and_batches():
    """A scan of a table that is sorted by its target, and batches of unequal size and mean."""
    model, target = fitted("squares")
    table = payments(3000, seed=1).sort_values(target)
    scan = Scan([unwrap(model)], table, y=target, sample_weight="weight")
    places = np.split(np.arange(len(table)), [100, 1000])
    return scan, [scan.rows.take(part, segment=None) for part in places]


def test_the_metrics_of_batches_add_up_to_those_of_the_table():
    scan, batches = scan_and_batches()
    (metrics,) = metrics_of(scan)

    def summary(rows):
        return metrics.summary(rows, has_counts=False, limit=np.inf)

    found = metrics.estimates(reduce(Summary.plus, map(summary, batches)))
    expected = metrics.estimates(summary(scan.rows))
    assert "r2" in expected
    for name, estimate in expected.items():
        assert found[name].value == pytest.approx(estimate.value), name


def test_a_sample_has_the_rows_of_the_least_keys_whatever_the_batches():
    scan, batches = scan_and_batches()
    keys = np.sort(RowSample.of(scan.rows, columns=[0], size=3000).keys)
    for size in range(1, 3000, 37):
        samples = (RowSample.of(rows, columns=[0], size=size) for rows in batches)
        np.testing.assert_array_equal(np.sort(reduce(RowSample.plus, samples).keys), keys[:size])
