"""Samples of rows, and folds."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skdssgp._utils.sampling import subsample_indices


@given(st.integers(0, 5000), st.integers(1, 5000))
def test_a_subsample_has_its_size_and_no_repeats(n_rows, size):
    rows = subsample_indices(n_rows, size)
    assert len(rows) == min(n_rows, size) and (np.diff(rows) > 0).all()
    assert set(rows) <= set(range(n_rows))
