"""A fit that holds only a sample still learns from every row, unless it is told not to."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, DSSGPClassifier
from skdssgp._data.streams import SamplingPlan, categories
from tests.data.streams.tables import OPENERS, events, shops, write
from tests.helpers import every_kind, linear, quick

SOURCES = {"pandas": pd.read_parquet, **OPENERS}
every_source = pytest.mark.parametrize("read", SOURCES.values(), ids=SOURCES)


def regressor(**parameters):
    return BoostedGPRegressor(random_state=0, max_rounds=6, **parameters)


@every_source
def test_category_values_come_from_all_the_rows(read, tmp_path, small_samples):
    frame, truth = shops()
    model = regressor().fit(read(write(tmp_path, frame)), "y")
    assert model.n_samples_seen_ == len(frame)
    assert np.mean((model.predict(frame) - truth) ** 2) < 0.04


def test_so_do_those_of_a_dss_classifier(small_samples):
    frame, truth = shops()
    frame["y"] = truth > np.random.default_rng(1).logistic(size=len(truth))
    model = quick(DSSGPClassifier).fit(frame, "y")
    assert model.n_samples_seen_ == len(frame)
    # From the sample alone, the error is about 0.01.
    assert np.mean((model.predict_proba(frame)[:, 1] - expit(truth)) ** 2) < 0.003


@every_source
@pytest.mark.parametrize("flag", [True, "rare"])
def test_a_flag_that_the_sample_lacks_is_learnt(read, flag, tmp_path, small_samples):
    frame, _ = events(200_000, intercept=-3)
    flagged = np.flatnonzero(frame.noise > 3.55)
    frame["flag"] = np.where(frame.pop("noise") > 3.55, flag, flag is not True and "usual")
    frame.loc[flagged, "fraud"] = True
    model = quick(BoostedGPClassifier).fit(read(write(tmp_path, frame)), "fraud")
    assert len(flagged) < 50 and model.predict_proba(frame.loc[flagged])[:, 1].mean() > 0.85


def test_categories_that_the_sample_lacks_are_known(small_samples, monkeypatch):
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.arange(100_000) % 500 * (np.arange(100_000) < 1500))
    frame = pd.DataFrame({"code": [f"c{k}" for k in codes], "y": rng.normal(size=len(codes))})

    def n_known():
        model = regressor().set_params(terms=["code == 'c0'"])
        return len(model.fit(frame, "y")._state.model.columns[0].categories)

    assert n_known() == 500
    monkeypatch.setattr(categories, "_MAX_VALUES", 499)
    assert n_known() < 100


def test_the_weights_suit_all_the_rows_with_their_weights_and_offsets(small_samples):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=90_000), "given": rng.normal(size=90_000)})
    frame["y"] = np.where(frame.a + frame.given - 1 > rng.logistic(size=90_000), "yes", "no")
    frame["w"] = rng.choice([0, 1e30, 3e30], 90_000)
    options = {"terms": ["a"], "offset": "given", "max_rounds": 0, "class_weight": "balanced"}
    model = BoostedGPClassifier(random_state=0, **options).fit(
        pl.from_pandas(frame).lazy(), "y", "w"
    )
    assert model.n_samples_seen_ == np.count_nonzero(frame.w)
    weights = frame.w / frame.w.groupby(frame.y).transform("sum") / 2
    residuals = weights * (model.predict_proba(frame)[:, 1] - (frame.y == "yes"))
    # On the sample's weights, these gradients are about 0.003.
    np.testing.assert_allclose([residuals.sum(), residuals @ frame.a], 0, atol=2e-4)


@every_kind
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_max_samples_caps_the_rows(kind, convert):
    X, y = linear(5000, threshold=3)
    for seed in range(2):
        model = quick(kind, max_samples=400, random_state=seed).fit(convert(X), y)
        assert 350 < model.n_samples_seen_ <= 400
        # The rare class is 2% of the table, and nearly a quarter of the sample.
        assert 0.01 < model.predict_proba(X)[:, 1].mean() < 0.04


@every_source
def test_max_samples_leaves_the_other_rows_out(read, tmp_path):
    frame, truth = shops()
    model = regressor(max_samples=20_000).fit(read(write(tmp_path, frame)), "y")
    assert 19_000 < model.n_samples_seen_ <= 20_000
    assert 0.05 < np.mean((model.predict(frame) - truth) ** 2) < 0.17


def test_a_cap_that_the_table_is_within_changes_nothing(small_samples):
    frame = events(20_000)[0]
    capped, free = (
        quick(BoostedGPClassifier, max_samples=n).fit(frame, "fraud") for n in (20_000, None)
    )
    assert capped._state.model == free._state.model and capped.n_samples_seen_ == 20_000


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (0, "max_samples must be"),
        (0.5, "max_samples must be"),
        (9, "too few for rows of every class"),
    ],
)
def test_bad_max_samples(value, message):
    with pytest.raises(ValueError, match=message):
        quick(BoostedGPClassifier, max_samples=value).fit(linear()[0], np.arange(1000) % 10)


def test_a_pass_that_was_cut_short_is_not_made_again(tmp_path, small_samples, monkeypatch):
    frame = events(300_000)[0].astype({"fraud": int})
    frame.loc[299_990:, "fraud"] = 2
    monkeypatch.setattr(SamplingPlan, "is_over", lambda self, found: True)
    with pytest.warns(UserWarning, match="max_time ended the pass"):
        model = quick(BoostedGPClassifier).fit(OPENERS["pyarrow"](write(tmp_path, frame)), "fraud")
    assert model.classes_.tolist() == [0, 1] and model.n_samples_seen_ < 9000


def test_a_classifiers_category_values_are_not_refitted_on_the_rows_that_gave_them(small_samples):
    def draw(seed):
        rng = np.random.default_rng(seed)
        shop = rng.integers(1500, size=200_000)
        logits = np.random.default_rng(9).normal(0, 0.4, 1500)[shop] - 4.5
        X = pd.DataFrame({"shop": pd.Categorical(shop)})
        return X, logits > rng.logistic(size=len(X)), expit(logits)

    (X, y, _), (new, _, truth) = draw(0), draw(1)
    p = quick(BoostedGPClassifier).fit(X, y).predict_proba(new)[:, 1]
    assert np.mean((p - truth) ** 2) < np.var(truth)
