"""The one-pass sample, against a plain one that knows the whole table."""

import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from skdssgp._data import open_source
from skdssgp._data.streams.categories import CategoryTally
from skdssgp._data.streams.difficulty import excess_loss
from skdssgp._data.streams.sampling import SamplingDesign, SamplingPlan, collect
from skdssgp._data.streams.strata import Strata

PLAN = SamplingPlan(
    is_regression=False, n_strata=2, seed=(0,), max_time=math.inf, deadline=math.inf, report=None
)


def sample_of(y, weights, size, seed, batches):
    source = open_source(np.zeros((len(y), 1)))
    design = SamplingDesign(size, (seed,), layout=source, categories=CategoryTally(), ranges={})

    def draw(rows):
        strata = Strata.of(y[rows], None if weights is None else weights[rows], is_regression=False)
        return design.draw(strata, rows.start, source.take(rows))

    return collect((draw(slice(start, stop)) for start, stop in batches), design, PLAN)


def plain_rows(y, weights, size, seed):
    keys = np.random.default_rng([seed]).random(len(y))
    weights = np.ones(len(y)) if weights is None else weights
    counts, totals = np.bincount(y, weights > 0), np.bincount(y, weights)
    if counts.sum() <= size:
        return np.flatnonzero(weights)
    quota = brentq(lambda q: np.minimum(counts, q).sum() - size, 0, counts.max())
    return [
        row
        for row, (c, w) in enumerate(zip(y, weights, strict=True))
        if w
        and (counts[c] <= quota + 1e-9 or keys[row] < quota * (1 / counts[c] + w / totals[c]) / 2)
    ]


@settings(max_examples=25)
@given(
    st.integers(0, 10**6), st.integers(20, 900), st.booleans(), st.booleans(), st.integers(0, 400)
)
def test_any_batches_in_any_order_give_the_plain_sample(seed, size, is_weighted, is_sorted, n_cuts):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, 800, p=[0.85, 0.13, 0.02])
    y = np.sort(y) if is_sorted else y
    weights = rng.lognormal(0, 2, 800) * (rng.random(800) < 0.9) if is_weighted else None
    edges = np.unique([0, 800, *rng.integers(800, size=n_cuts)]).tolist()
    sample = sample_of(y, weights, size, seed, rng.permutation(list(pairwise(edges))).tolist())
    np.testing.assert_array_equal(sample.rows, plain_rows(y, weights, size, seed))


def test_the_weights_undo_the_sampling():
    rng = np.random.default_rng(0)
    y, weights = (rng.random(20_000) < 0.01).astype(int), rng.lognormal(0, 1.5, 20_000)
    values = np.log(weights) + 5 * y
    samples = [sample_of(y, weights, 1000, seed, [(0, len(y))]) for seed in range(100)]
    by_weight = [np.average(values[own.rows], weights=own.weights) for own in samples]
    by_count = [np.average(values[own.rows], weights=own.expansion) for own in samples]
    assert np.mean(by_weight) == pytest.approx(np.average(values, weights=weights), abs=0.02)
    assert np.mean(by_count) == pytest.approx(values.mean(), abs=0.02)
    rows, _, own_weights, expansion, *_ = samples[0]
    np.testing.assert_allclose(np.bincount(y[rows], own_weights), np.bincount(y, weights))
    np.testing.assert_allclose(np.bincount(y[rows], expansion), np.bincount(y))
    assert y[rows].sum() == y.sum()


def test_the_excess_loss_is_that_of_logistic_regression_on_a_sample():
    rng, measured, estimated = np.random.default_rng(0), [], []
    X = rng.normal(size=(40_000, 5))
    y = X[:, 0] + X[:, 1] > rng.logistic(size=len(X))
    least = log_loss(y, LogisticRegression().fit(X, y).predict_proba(X))
    for rows in rng.permutation(len(X)).reshape(40, -1):
        model, ones = LogisticRegression().fit(X[rows], y[rows]), np.ones(len(rows))
        own = model.predict_proba(X[rows])[np.arange(len(rows)), y[rows].astype(int)]
        measured.append(log_loss(y, model.predict_proba(X)) / least - 1)
        estimated.append(excess_loss(own, 7 * ones, 40 * ones, 6))
    assert np.mean(estimated) == pytest.approx(np.mean(measured), rel=0.25)
