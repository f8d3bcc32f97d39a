"""The values of categories, and that the search never reads a row's own target in them."""

import numpy as np
import pytest

from skdssgp._data.table import Table
from skdssgp._glm.losses.log_loss import LogLoss
from skdssgp._glm.losses.regression import SquaredError
from skdssgp._model.features import Column, Naming
from skdssgp._training.preprocessing.problem import TrainingSet
from skdssgp._training.preprocessing.target_encoding import (
    CrossFittedTable,
    TargetEncoder,
    _tie_breaks,
)

COLUMN = np.array([0])


def encoder_of(codes, y, **fields):
    """The encoder of one column, in which the code -1 is for rare categories that are pooled."""
    column = Column("shop", tuple(map(float, range(codes.max() + 1))))
    table = Table(codes[:, None].astype(float), (column,), Naming.NAMES)
    loss = SquaredError(0, 1) if y.dtype.kind == "f" else LogLoss()
    return TargetEncoder(TrainingSet(table, y, weights=None, **fields), COLUMN, loss)


def shares_by_class(codes, y):
    """The share of each class's rows that are unseen, in each category, and missing."""
    counts = np.array([np.bincount(codes[y == k] + 1, minlength=codes.max() + 3) for k in (0, 1)])
    return counts / counts.sum(axis=1, keepdims=True)


def test_a_value_is_the_shrunk_mean_of_what_the_offsets_leave():
    rng = np.random.default_rng(0)
    codes = rng.integers(4, size=100)
    offsets = rng.normal(5 - 2 * codes)
    residuals = rng.normal(codes)
    feature = encoder_of(codes, offsets + residuals, offsets=offsets).whole(0, 0).model
    standardised = (residuals - residuals.mean()) / residuals.std()
    expected = np.bincount(codes, standardised) / (np.bincount(codes) + 5)
    np.testing.assert_allclose(feature.values, expected, atol=0.01)


@pytest.mark.parametrize(("n_pooled", "has_value"), [(3, False), (300, True)])
def test_pooled_categories_have_a_value_only_if_their_rows_are_many(n_pooled, has_value):
    codes = np.repeat([-1, 0, 1], [n_pooled, 200, 200])
    y = (codes != 0).astype(np.uint8)
    unseen = encoder_of(codes, y).whole(0, 1).model.unseen
    assert unseen > 0 if has_value else unseen == 0


@pytest.mark.parametrize("value", [0.0, 0.37])
def test_ties_are_broken_by_less_than_half_the_step_between_values(value):
    for n_tied in range(1, 120):
        offsets = _tie_breaks(np.full(n_tied, value), np.ones(n_tied, bool))
        assert len({0, *(value + offsets)}) == n_tied + 1
        assert np.abs(offsets).max() < 0.005


@pytest.mark.parametrize("task", ["regression", "classes", "sample of a large table"])
@pytest.mark.parametrize("in_tiers", [False, True])
def test_the_values_that_a_fold_reads_do_not_depend_on_its_rows(task, in_tiers):
    rng = np.random.default_rng(0)
    n_categories = 150
    codes = rng.permutation(np.arange(n_categories).repeat(12))
    y = rng.normal(rng.normal(size=n_categories)[codes])
    if task != "regression":
        y = (y > 0).astype(np.uint8)

    def encoded(codes):
        shares = {0: shares_by_class(codes, y)} if task == "sample of a large table" else {}
        encoder = encoder_of(codes, y, category_shares=shares)
        if in_tiers:
            return encoder.in_tiers(0, 1, max_named=n_categories, min_rows=1)[0]
        return encoder.whole(0, 1)

    # The rows of the first fold move to other categories, and take their targets along.
    is_first = encoder_of(codes, y).table.folds == 0
    moved = codes.copy()
    moved[is_first] = rng.integers(n_categories, size=is_first.sum())
    before = encoded(codes).searched.lookup.reshape(-1, n_categories)
    after = encoded(moved).searched.lookup.reshape(-1, n_categories)
    np.testing.assert_array_equal(after[0], before[0])
    assert (after[1:] != before[1:]).any(axis=1).all()


def test_a_table_that_is_sorted_by_category_gives_no_labels_away():
    codes = np.arange(20_000) // 5
    y = np.random.default_rng(0).integers(2, size=len(codes)).astype(np.uint8)
    encoder = encoder_of(codes, y)
    by_fold = encoder.table.cells(np.arange(len(y)), COLUMN)[:, 0].astype(int)
    values = encoder.whole(0, 1).searched.lookup[by_fold]
    # Chance gives a correlation of about 0.01.
    assert abs(np.corrcoef(values, y)[0, 1]) < 0.03


@pytest.mark.parametrize(("share_of_zeros", "is_cross_fitted"), [(0, False), (0.99, True)])
def test_a_target_that_is_mostly_zero_needs_cross_fitting_sooner(share_of_zeros, is_cross_fitted):
    rng = np.random.default_rng(0)
    codes = rng.integers(20, size=5000)
    y = rng.exponential(size=5000) * (rng.random(5000) >= share_of_zeros)
    assert isinstance(encoder_of(codes, y).table, CrossFittedTable) == is_cross_fitted
