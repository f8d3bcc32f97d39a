"""The weights of a block's rows, and schedules that run without Python."""

import numpy as np
import pytest
from scipy import sparse

from skdssgp import DSSGPClassifier
from skdssgp._evolution import workspace
from skdssgp._kernels.layout import Labels
from skdssgp._kernels.loading import weigh_rows
from skdssgp.subsets import BalancedBlockDSS, HierarchicalDSS, _scheduled
from tests.helpers import curved, quick


def weighed(weight, n_drawn, undo):
    """The weights of a block of 1,000 with this many of a table's 10% of positive rows."""
    y = np.arange(10_000) < 1000
    weights = np.where(y, weight, 1).astype(np.float32)
    y.flags.writeable = weights.flags.writeable = False
    labels = Labels(y, weights, np.array([9000.0, 1000]), np.array([9000.0, 1000 * weight]))
    rows = np.append(np.arange(n_drawn), np.arange(1000, 2000 - n_drawn))
    targets, weights = np.ones((2, 1000), np.float32)
    weigh_rows(labels, rows, undo, targets, weights)
    np.testing.assert_array_equal(targets, 2 * y[rows] - 1)
    assert weights.mean() == pytest.approx(1)
    return weights


@pytest.mark.parametrize(
    ("weight", "n_drawn", "expected"),
    [
        (9, 100, 9),  # not oversampled: the weight stands
        (9, 250, 3),  # three times oversampled: that much less
        (9, 500, 1),  # balanced already
        (3, 500, 1),  # oversampled beyond its weight: the balance stands
        (0.5, 500, 0.5),  # oversampling does not supply a weight below one
    ],
)
def test_oversampling_replaces_as_much_of_a_class_weight(weight, n_drawn, expected):
    weights = weighed(weight, n_drawn, undo=False)
    assert weights[0] / weights[-1] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("weight", "n_drawn"), [(1, 375), (9, 100), (0.5, 500)])
def test_the_log_loss_undoes_oversampling(weight, n_drawn):
    weights = weighed(weight, n_drawn, undo=True)
    assert weights[:n_drawn].sum() / weights[n_drawn:].sum() == pytest.approx(weight / 9, rel=1e-4)


@pytest.mark.parametrize("kind", [HierarchicalDSS, BalancedBlockDSS])
@pytest.mark.parametrize("fitness", ["log_loss", "sse"])
def test_a_schedule_gives_one_model_in_the_kernel_and_in_python(kind, fitness, monkeypatch):
    class InPython(kind):
        def visits(self, y, rng):
            return super().visits(y, rng)

    def scores(strategy, X):
        model = quick(DSSGPClassifier, strategy=strategy(block_size=300), fitness=fitness, n_runs=1)
        return model.fit(X, y, np.arange(len(y)) % 3 / 2).decision_function(X)

    X, y = curved(2000)
    expected = scores(InPython, X)
    with monkeypatch.context() as patch:
        patch.setattr(_scheduled, "next_block", None)
        for table in X, np.asfortranarray(X), sparse.csr_array(X):
            np.testing.assert_array_equal(scores(kind, table), expected)
    monkeypatch.setattr(workspace, "_MAX_COPIED", 0)
    np.testing.assert_array_equal(scores(kind, sparse.csr_array(X)), expected)
