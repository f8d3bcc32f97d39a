"""What a sum over some rows is worth as evidence."""

from dataclasses import replace

import numpy as np
import pytest

from skdssgp._glm.evidence import likeliest_ridge
from skdssgp._glm.losses.log_loss import LogLoss
from skdssgp._glm.losses.regression import PinballLoss, SquaredError
from skdssgp._glm.penalty import Penalty
from tests.glm.test_solver import model
from tests.problems import rows_of


def dispersion(rows):
    return rows.dispersion(rows.shifted(rows.baseline))


def test_noise_weights_and_groups_raise_the_dispersion():
    signs = np.resize([-1.0, 1.0], 256)
    rows = rows_of(SquaredError(0, 1), 3 * signs)
    assert dispersion(rows) == pytest.approx(9)
    assert dispersion(replace(rows, design_effect=5)) == pytest.approx(45)
    assert dispersion(rows_of(LogLoss(), signs > 0)) == pytest.approx(1)
    # A quarter of the rows have all the weight.
    assert dispersion(rows_of(LogLoss(), signs > 0, 4.0 * (np.arange(256) < 64))) == pytest.approx(
        4
    )


def test_the_weights_of_sampling_do_not():
    y, expansion = np.arange(256) % 2, np.resize(np.float32([100, 1]), 256)
    sample = replace(rows_of(LogLoss(), y, expansion), counts=expansion)
    assert dispersion(sample) == pytest.approx(1)


def test_the_standard_error_of_a_total():
    rows, values = rows_of(LogLoss(), np.zeros(64)), np.resize(np.float32([4, 6]), 64)
    assert (rows.total(values), rows.standard_error(values)) == (320, 8)
    assert replace(rows, design_effect=4).standard_error(values) == 16


def test_distilling_mixes_in_the_truth_but_not_for_a_quantile():
    y, scores = np.full(64, 10.0), np.zeros((1, 64), np.float32)
    assert (rows_of(SquaredError(0, 1), y).distilling(scores, 0.5).y == 5).all()
    assert (rows_of(PinballLoss(0, 1, 0.9), y).distilling(scores, 0.5).y == 0).all()


@pytest.mark.parametrize("spread", [0.1, 1])
def test_the_likeliest_ridge_is_the_precision_of_the_true_weights(spread):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(1024, 100)), spread * rng.choice([-1, 1], 100)
    glm = model(rows_of(SquaredError(0, 1), X @ weights + rng.normal(size=1024)), X, Penalty(0, 10))
    glm.refit()
    ridge, occam_factor = likeliest_ridge(glm)
    assert ridge == pytest.approx(spread**-2, rel=0.2)
    assert occam_factor == pytest.approx(50 * np.log1p(1024 / ridge), rel=0.05)


def test_a_sample_fills_whole_tiles_and_stands_for_the_rows():
    y = np.random.default_rng(0).lognormal(size=4096)
    rows = rows_of(SquaredError(0, 1), y)
    places, sample = rows.sample(rows.y[0], 500, np.random.default_rng(0))
    assert len(sample) == 512 and (sample.y[0] == rows.y[0, places]).all()
    assert sample.y.mean() > 1.5 * y.mean()
    assert sample.total(sample.y[0]) == pytest.approx(y.sum(), rel=0.02)
    assert sample.total_weight == pytest.approx(4096, rel=0.1)
