"""Which columns of a table that is too wide are kept."""

import numpy as np
import pytest
from scipy import sparse

from skdssgp._data.reading import read_training_table
from skdssgp._data.sources import open_source
from skdssgp._training.preprocessing import screening
from skdssgp._training.preprocessing.problem import TrainingSet


@pytest.mark.parametrize("n_bins", [3, 10, 40])
def test_noise_has_the_same_strength_in_any_number_of_bins(n_bins):
    counts = np.random.default_rng(0).poisson(100, size=(4000, n_bins, 3)).astype(float)
    strengths = screening._chi_squared(counts)
    assert strengths.mean() == pytest.approx(0, abs=0.1)
    assert strengths.std() == pytest.approx(1, abs=0.15)


def test_a_sparse_column_is_kept_for_its_zeros_its_signs_its_sizes_or_its_gaps(monkeypatch):
    monkeypatch.setattr(screening, "MAX_COLUMNS", 4)
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1000).astype(np.uint8)
    X = rng.uniform(1, 2, size=(1000, 30)) * (rng.random((1000, 30)) < 0.2)
    X[:, 7] *= y
    X[:, 12] *= np.where(y, 1, -1)
    X[:, 18] *= np.where(y, 3, 1)
    X[(X[:, 25] != 0) & (y == 1), 25] = np.nan
    table = read_training_table(open_source(sparse.csr_array(X)), None)
    problem = TrainingSet(table, y, weights=None).whole_problem()
    with pytest.warns(UserWarning, match="ignores the 26"):
        kept = screening.screen_columns(problem, np.arange(30))
    assert kept.tolist() == [7, 12, 18, 25]
