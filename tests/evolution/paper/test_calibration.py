"""Probabilities of the paper's classifiers, with calibration and without."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from skdssgp._evolution.paper.calibration import tempered
from skdssgp._model.model import Calibration
from skdssgp._training.preprocessing.problem import Sample
from tests import reference
from tests.helpers import linear, paper_kinds, quick


@paper_kinds
def test_calibration_is_strictly_increasing_in_the_raw_output(kind):
    X, y = linear(noise=1)
    (function,) = quick(kind, fitness="sse").fit(X, y)._state.model.functions
    assert (np.diff(function.calibration(np.linspace(-1000, 1000, 20_001))) > 0).all()


@paper_kinds
def test_without_calibration_the_rule_is_equation_9(kind):
    X, y = linear()
    model = quick(kind, calibrate=False, scale=False).fit(X, y)
    (function,) = model._state.model.functions
    inputs = [X[:, feature.column] for feature in function.features]
    for program in function.programs:
        output = reference.run(program.instructions, inputs, len(X))
        inputs.append(np.tanh(output / 2))
    np.testing.assert_allclose(2 * model.predict_proba(X)[:, 1] - 1, inputs[-1], atol=1e-9)
    np.testing.assert_array_equal(model.predict(X), output > 0)


@paper_kinds
@pytest.mark.parametrize("fitness", ["log_loss", "sse"])
@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.filterwarnings("ignore:The fitted model predicts only", "ignore:Column")
@pytest.mark.slow
def test_a_small_table_of_noise_gives_no_confidence(kind, fitness, as_text):
    losses = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(1200, 20)), rng.random(1200) < 0.5
        X = pd.DataFrame(rng.choice(list("abcdef"), X.shape)) if as_text else X
        model = quick(kind, fitness=fitness, random_state=seed).fit(X[:200], y[:200])
        losses.append(log_loss(y[200:], model.predict_proba(X[200:])))
    assert np.mean(losses) < 0.745


@paper_kinds
@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
def test_one_positive_in_2000_is_learnt_with_every_seed(kind):
    X, y = np.random.default_rng(0).normal(size=(120_000, 6)), np.arange(120_000) % 2000 == 0
    X[y, :2] += 2
    for seed in range(3):
        p = quick(kind, random_state=seed).fit(X[:60_000], y[:60_000]).predict_proba(X[60_000:])
        assert roc_auc_score(y[60_000:], p[:, 1]) > 0.95
        assert p[:, 1].mean() == pytest.approx(0.0005, rel=0.25)


@pytest.mark.parametrize(("slope", "expected"), [(0.25, 0.25), (1, 1), (3, 1)])
def test_unseen_rows_shrink_the_logits_but_never_stretch_them(slope, expected):
    rng = np.random.default_rng(0)
    raw = rng.uniform(-4, 4, 20_000)
    y = rng.random(len(raw)) < expit(slope * raw)
    sample = Sample(np.arange(len(y)), y, np.full(len(y), 1 / len(y)))
    scores = tempered(Calibration((-4, 4), (-4, 4)), raw, sample).scores
    np.testing.assert_allclose(scores, [-4 * expected, 4 * expected], atol=0.15)
