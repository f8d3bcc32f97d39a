"""partial_fit."""

import pickle

import numpy as np
import pytest

from skdssgp import DSSGPClassifier
from tests.helpers import linear, mixed, quick, single_kinds


@single_kinds
@pytest.mark.parametrize("order", ["label", "colour"])
@pytest.mark.slow
def test_partial_fit_takes_chunks_with_one_class_or_new_categories(kind, order):
    X, y = mixed(3000, 3)
    rows = np.argsort(y if order == "label" else X.colour.fillna("").to_numpy(), kind="stable")
    model = quick(kind, n_runs=1)
    for chunk in np.array_split(rows, 6):
        model.partial_fit(X.iloc[chunk].infer_objects(), y[chunk], classes=np.unique(y))
        model = pickle.loads(pickle.dumps(model))
    test = mixed(n_classes=3, seed=1)
    assert model.score(*test) > quick(kind, n_runs=1).fit(X, y).score(*test) - 0.05


@single_kinds
def test_a_chunk_of_one_class_does_not_erase_an_earlier_fit(kind):
    X, y = linear()
    model = quick(kind).fit(X, y)
    for label in 1, 0:
        assert model.partial_fit(X[y == label], y[y == label]).score(X, y) > 0.9
    with pytest.raises(ValueError, match=r"warm_start, y must .* none of \[0\]"):
        model.set_params(warm_start=True).fit(X[y == 1], y[y == 1])


def test_partial_fit_keeps_a_bounded_sample_and_the_true_rates(monkeypatch):
    monkeypatch.setattr("skdssgp._data.reservoir.MAX_ROWS", 2000)
    model, sizes = quick(DSSGPClassifier, n_runs=1), []
    for seed in range(8):
        X, y = linear(5000, seed=seed, noise=1, threshold=3.5)
        sizes.append(len(pickle.dumps(model.partial_fit(X, y, classes=[0, 1]))))
    assert sizes[-1] < 1.2 * sizes[1]
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.25)


@pytest.mark.filterwarnings("ignore:Column .age. is text")
def test_partial_fit_refuses_a_bad_chunk_and_loses_nothing():
    (X, y), model = mixed(300), quick(DSSGPClassifier)
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X, y)
    before = pickle.dumps(model.partial_fit(X, y, classes=np.unique(y)))
    with pytest.raises(ValueError, match="not among the classes"):
        model.partial_fit(X, ["new"] * 300)
    with pytest.raises(ValueError, match="'age'"):
        model.partial_fit(X.assign(age="unknown"), y)
    assert pickle.dumps(model) == before
