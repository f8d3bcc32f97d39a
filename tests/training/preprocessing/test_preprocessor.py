"""Scaling, screening, missing values and target encoding."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import roc_auc_score

from skdssgp import BoostedGPClassifier
from skdssgp._data.reading import read_training_table
from skdssgp._data.sources import open_source
from skdssgp._glm.losses.log_loss import LogLoss, SoftmaxLoss
from skdssgp._training.preprocessing.preprocessor import Preprocessor
from skdssgp._training.preprocessing.problem import TrainingSet
from skdssgp._training.preprocessing.target_encoding import TargetEncoder
from tests.helpers import QUICK, every_kind, linear, mixed, quick


@pytest.mark.filterwarnings("ignore:The search reads at most")
@pytest.mark.slow
def test_a_wide_sparse_matrix_is_never_made_dense():
    rng, n = np.random.default_rng(0), 20_000
    y = rng.random(n) < 0.5
    rows, columns = np.tile(np.arange(n), 2), np.append(rng.integers(10**6, size=n), 777 * y)
    X = sparse.csr_array((np.ones(2 * n), (rows, columns)), shape=(n, 10**6))  # 160 GB if dense
    assert BoostedGPClassifier(max_rounds=1, random_state=0).fit(X, y).score(X, y) > 0.99


@every_kind
def test_a_large_mean_does_no_harm(kind):
    X, y = linear()
    assert quick(kind).fit(X + 1e9, y).score(X + 1e9, y) > quick(kind).fit(X, y).score(X, y) - 0.02


@every_kind
@pytest.mark.filterwarnings("error")
def test_outliers_constants_and_gaps_do_no_harm(kind):
    X, y = linear(1500)
    X[:30, 0], X[30:40, 1], X[:, 2], X[:, 3] = 1e300, -1e300, 0, np.nan
    model = quick(kind).fit(X, y)
    assert model.score(*linear(seed=1)) > 0.88
    assert model.feature_importances_[2:4].tolist() == [0, 0]
    wild = np.array([[1e308] * 5, [-1e308] * 5, [np.nan] * 5, [np.inf] * 5, [5e-324] * 5])
    assert np.isfinite(model.decision_function(wild)).all()


@every_kind
@pytest.mark.slow
def test_hundreds_of_irrelevant_columns(kind):
    model = kind(random_state=0, **{"n_layers": 2} if "n_layers" in QUICK[kind] else {"n_runs": 1})
    assert model.fit(*linear(1000, 300)).score(*linear(1000, 300, seed=1)) > 0.85
    assert set(np.argsort(model.feature_importances_)[-2:]) == {0, 1}
    assert model.feature_importances_.sum() == pytest.approx(1)


@every_kind
@pytest.mark.parametrize("column", ["income", "colour"])
def test_missingness_is_a_signal(kind, column):
    X, _ = mixed(500)
    assert quick(kind).fit(X, X[column].isna()).score(X, X[column].isna()) == 1


@every_kind
@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
@pytest.mark.parametrize("repeats", [1, 2, 5])
@pytest.mark.filterwarnings("ignore:Rare categories count as unseen")
@pytest.mark.slow
def test_many_categories_leak_no_labels(kind, repeats):
    X, y = linear(2000)
    frame = (
        pd.DataFrame(X).add_prefix("x").assign(key=[f"id-{i // repeats}-a" for i in range(2000)])
    )
    noise = np.random.default_rng(1).random(2000) < 0.5
    errors = [quick(kind).fit(own, noise).runs_["training_error"].min() for own in (frame, X)]
    assert errors[0] > max(errors[1] - 0.09, 0.36)
    test, labels = linear(2000, seed=1)
    assert (
        quick(kind)
        .fit(frame, y)
        .score(pd.DataFrame(test).add_prefix("x").assign(key=frame.key), labels)
        > 0.9
    )


@every_kind
def test_many_categories_can_be_learnt(kind):
    rng = np.random.default_rng(0)
    codes = rng.integers(400, size=8000)
    X, y = (
        pd.DataFrame({"shop": [f"shop {c}" for c in codes]}),
        rng.random(8000) < 0.1 + 0.8 * (codes % 2),
    )
    assert (
        roc_auc_score(y[6000:], quick(kind).fit(X[:6000], y[:6000]).decision_function(X[6000:]))
        > 0.85
    )


@every_kind
@pytest.mark.parametrize("sentinels", [[999_999_999], [-99_999], [-1e9, 1e12]])
@pytest.mark.parametrize("share", [0.3, 0.9])
def test_a_sentinel_hides_nothing(kind, sentinels, share):
    rng = np.random.default_rng(0)
    x, gap = rng.normal(size=3000), rng.random(3000) < share
    X = np.where(gap, rng.choice(sentinels, 3000), x)[:, None]
    y = np.where(gap, X[:, 0] > 0, x > 0.3)
    model = quick(kind).fit(X, y)
    assert model.score(X[~gap], y[~gap]) > 0.98 and model.score(X[gap], y[gap]) == 1


@pytest.mark.parametrize("sentinels", [[999_999_999], [999_999_999, 99_999]])
def test_a_sentinel_stays_distinct(sentinels):
    rng = np.random.default_rng(0)
    x = np.where(rng.random(9000) < 0.6, rng.choice(sentinels, 9000), rng.normal(size=9000))
    y = (x == sentinels[-1]) | (x < 0)
    assert quick(BoostedGPClassifier).fit(x[:, None], y).score(x[:, None], y) > 0.995


@every_kind
@pytest.mark.parametrize("n_categories", [2, 3])
def test_categories_of_equal_log_odds_stay_distinct(kind, n_categories):
    grid = np.indices((n_categories, 2, 300)).reshape(3, -1)
    X = pd.DataFrame({"a": np.array(list("uvw"))[grid[0]], "b": np.array(list("uv"))[grid[1]]})
    y = (X.a == "u") == (X.b == "u")
    assert quick(kind).fit(X, y).score(X, y) == 1


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 1)), min_size=2, max_size=200))
def test_known_categories_have_distinct_values_and_only_others_are_neutral(rows):
    X, y = np.array(rows * 3).T
    table = read_training_table(open_source(X[:, None]), [0])
    data = TrainingSet(table, y.astype(np.uint8), weights=None)
    feature = TargetEncoder(data, np.array([0]), LogLoss()).whole(0, 1).model
    assert len({0, *feature.values}) == 1 + len(set(X))
    assert feature.missing == feature.unseen == 0
    np.testing.assert_allclose(feature.shares[:-2], np.unique_counts(X).counts / len(X), rtol=0.006)


def test_no_label_reaches_the_cross_fitted_value_of_its_own_row():
    rng = np.random.default_rng(0)
    table = read_training_table(open_source(np.arange(90)[:, None] // 3), [0])
    y, groups = rng.integers(2, size=90).astype(np.uint8), np.arange(90) // 3
    encoder = TargetEncoder(TrainingSet(table, y, None, groups=groups), np.array([0]), LogLoss())
    codes = encoder.table.cells(np.arange(90), np.array([0]))[:, 0].astype(int)
    # Each category is in one fold, so the other folds know nothing of it.
    assert not encoder.whole(0, 1).searched.lookup[codes].any()


def test_screening_ranks_text_and_numbers_on_one_scale(monkeypatch):
    for module in "screening", "preprocessor":
        monkeypatch.setattr(f"skdssgp._training.preprocessing.{module}.MAX_COLUMNS", 2)
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"text{k}": rng.integers(20, size=500) for k in range(4)}).astype("category")
    X = X.assign(noise=rng.normal(size=500), signal=rng.normal(size=500))
    with pytest.warns(UserWarning, match="'text0', 'text1', 'text3', 'noise'"):
        quick(BoostedGPClassifier).fit(X, X.signal + 2 * (X.text2.astype(int) % 2) > 1)


@pytest.mark.parametrize(("n_classes", "n_features"), [(4, 4), (60, 10)])
def test_a_column_of_few_categories_needs_few_features_for_many_classes(n_classes, n_features):
    y = np.arange(1200) % n_classes
    X = pd.DataFrame({"colour": np.random.default_rng(0).choice([*"abcde"], len(y))})
    data = TrainingSet(read_training_table(open_source(X), None), y, None)
    preprocessor = Preprocessor(data, SoftmaxLoss(range(n_classes)), scale=True, clip=True)
    output = preprocessor.shared(range(n_classes), [], max_named=100, min_rows=1)
    assert len(output.features) == n_features
