"""The boosted regressor."""

import copy
import functools
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.ensemble import HistGradientBoostingRegressor

from skdssgp import export, load, plot, save
from skdssgp._estimators.boosted_regressor import BoostedGPRegressor
from tests.export import consumers
from tests.glm.losses.test_losses import REGRESSION
from tests.helpers import linear, mixed

LOG_LINK_LOSSES = "poisson", "gamma", "tweedie"
every_loss = pytest.mark.parametrize("loss", REGRESSION)


def data(n_rows=3000, seed=0):
    """A mixed table with a positive, skewed target."""
    X, _ = mixed(n_rows, seed=seed)
    log_mean = (X.age - 50) / 30 + (X.colour == "red") - X.income.isna() + 0.5 * X.member
    return X, np.exp(log_mean.to_numpy(float)) * np.random.default_rng(seed).gamma(8, 1, n_rows)


def regressor(loss="squared_error", **parameters):
    return BoostedGPRegressor(loss=loss, quantile=0.8, **{"random_state": 0, **parameters})


@functools.cache
def fitted(loss):
    return regressor(loss, max_instructions=40).fit(*data())


@every_loss
@pytest.mark.slow
def test_each_loss_is_as_low_as_that_of_histogram_boosting(loss):
    (X, y), (X_test, y_test) = data(), data(seed=1)
    peer = HistGradientBoostingRegressor(loss=loss.replace("tweedie", "gamma"), quantile=0.8)
    codes = [own.assign(colour=own.colour.astype("category")) for own in (X, X_test)]
    theirs = REGRESSION[loss](y_test, peer.fit(codes[0], y).predict(codes[1]))
    assert REGRESSION[loss](y_test, fitted(loss).predict(X_test)) < theirs


@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.9])
@pytest.mark.slow
def test_a_quantile_covers_its_share(quantile):
    model = BoostedGPRegressor(loss="quantile", quantile=quantile, random_state=0).fit(*data(6000))
    X, y = data(6000, seed=1)
    assert np.mean(y < model.predict(X)) == pytest.approx(quantile, abs=0.025)


def test_the_median_ignores_outliers():
    X, y = data()
    wild = np.where(np.arange(len(y)) % 50 == 0, 1e7, y)
    predicted = regressor("absolute_error").fit(X, wild).predict(X)
    assert (
        np.abs(predicted - y).mean() < 1.1 * np.abs(fitted("absolute_error").predict(X) - y).mean()
    )


@every_loss
@pytest.mark.parametrize("factor", [1e-12, 3.7, 1e15])
@pytest.mark.slow
def test_the_targets_units_do_not_matter(loss, factor):
    (X, y), offset = data(), 0 if loss in LOG_LINK_LOSSES else 1e5
    model = regressor(loss, max_instructions=40).fit(X, (y + offset) * factor)
    np.testing.assert_allclose(
        model.predict(X) / factor - offset, fitted(loss).predict(X), atol=2e-3
    )


@every_loss
@pytest.mark.slow
def test_the_front_describes_the_staged_models(loss):
    X, y = data()
    model = regressor(loss, max_instructions=40).fit(X, y, X_val=X, y_val=y)
    staged = list(model.staged_predict(X))
    np.testing.assert_allclose(
        model.front_["loss"], [REGRESSION[loss](y, p) for p in staged], rtol=1e-3
    )
    np.testing.assert_allclose(
        model.front_["error"], [np.sqrt(np.mean((p - y) ** 2)) for p in staged], rtol=1e-3
    )
    small = model.pruned(5)
    np.testing.assert_array_equal(small.predict(X), staged[len(small.front_["loss"]) - 1])
    assert small.n_instructions_ <= 5 < model.n_instructions_ <= 40
    assert model.transform(X).shape == (len(X), len(model.get_feature_names_out()))


@pytest.mark.parametrize("loss", ["squared_error", "gamma"])
@pytest.mark.parametrize("consumer", consumers.EXECUTABLE)
def test_every_export(loss, consumer):
    X = data(100, seed=2)[0].astype({"size": int})
    np.testing.assert_allclose(consumer(fitted(loss), X)[0], fitted(loss).predict(X), rtol=1e-12)


@pytest.mark.parametrize("loss", ["squared_error", "gamma"])
@pytest.mark.slow
def test_formulas_plots_and_files(loss, tmp_path):
    model, X = fitted(loss), data(50, seed=2)[0]
    predicted = model.predict(X)
    scores = np.log(predicted) if loss == "gamma" else predicted
    for reader in consumers.text_scores, consumers.sympy_scores:
        np.testing.assert_allclose(reader(model, X), scores, rtol=1e-6)
    assert export.to_text(model).startswith(
        "Predict exp(score)" if loss == "gamma" else "Predict score"
    )
    assert (
        (export.to_sympy(model).func is sympy.exp)
        == (loss == "gamma")
        == ("\\exp" in export.to_latex(model))
    )
    assert sum(bar.get_width() for bar in plot.contributions(model, X).patches) == pytest.approx(
        scores[0]
    )
    held_out = plot.size_vs_quality(model, X, predicted + 2).lines[1]
    assert held_out.get_ydata()[-1] == pytest.approx(2)
    for draw in plot.program_graph, plot.learning_curves, plot.seed_spread, plot.hardness:
        np.ravel(draw(model))[0].figure.canvas.draw()
    plt.close("all")
    save(model, tmp_path / "model.json")
    for twin in load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(twin.predict(X), predicted)
        np.testing.assert_equal([twin.front_, twin.runs_], [model.front_, model.runs_])


def test_weights():
    X, y = data(1000)
    both = pd.concat([X, X]), np.append(y, y + 100)
    predicted = regressor().fit(*both, sample_weight=np.repeat([0.75, 0.25], 1000)).predict(X)
    assert np.mean(predicted - y) == pytest.approx(25, abs=1.5)
    zero = regressor().fit(*both, sample_weight=np.repeat([1, 0], 1000))
    np.testing.assert_array_equal(zero.predict(X), regressor().fit(X, y).predict(X))
    counted = regressor().fit([[0], [0], [1], [1]], [0, 10, 10, 20], [9000, 1000, 5000, 5000])
    np.testing.assert_allclose(counted.predict([[0], [1]]), [1, 15], atol=0.05)


def test_many_categories_leak_no_target_and_can_be_learnt():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(400, size=(2, 6000)), rng.normal(size=400)
    X = pd.DataFrame({"shop": codes[0], "noise": codes[1]}).astype("category")
    y = effects[codes[0]] + 0.5 * rng.normal(size=6000)
    model = regressor().fit(X[:4000], y[:4000])
    assert model.score(X[4000:], y[4000:]) > 0.74 and model.feature_importances_[0] > 0.9


def test_warm_start_validation_rows_and_jobs():
    X, y = data(1000)
    model = regressor(max_rounds=1, warm_start=True)
    assert model.fit(X, y).score(X, y) < model.fit(X, y).score(X, y)
    with pytest.raises(ValueError, match="not like the training rows"):
        regressor().fit(X, y, X_val=X, y_val=2 * y.mean() - y)
    np.testing.assert_array_equal(*(regressor(n_jobs=n).fit(X, y).predict(X) for n in (1, 2)))


@every_loss
@pytest.mark.parametrize("n_rows", [1, 2, 40])
def test_a_constant_target(loss, n_rows):
    X = linear(n_rows)[0]
    np.testing.assert_allclose(
        regressor(loss).fit(X, np.full(n_rows, 0.1)).predict(X), 0.1, rtol=1e-6
    )


@given(
    arrays(float, st.tuples(st.integers(1, 40), st.just(3)), elements=st.floats(-1e20, 1e20)),
    st.sampled_from(list(REGRESSION)),
)
@pytest.mark.slow
def test_any_finite_table_gives_finite_predictions(table, loss):
    X, y = table[:, :2], np.abs(table[:, 2]) + 1e-9 if loss in LOG_LINK_LOSSES else table[:, 2]
    assert np.isfinite(copy.deepcopy(regressor(loss).fit(X, y)).predict(X)).all()


@pytest.mark.parametrize(
    ("parameters", "y", "message"),
    [
        ({}, [1, np.nan, 2], "NaN or missing"),
        ({}, [1, None, 2], "NaN or missing"),
        ({}, [1, np.inf, 2], "infinity"),
        ({}, [1, 1e30, 2], "too large"),
        ({}, ["a", "b", "c"], "must be numbers"),
        ({}, [1, "2,5", 2], "must be numbers; got '2,5'"),
        ({"loss": "poisson"}, [1, -1, 2], "non-negative"),
        ({"loss": "poisson"}, [0, 0, 0], "sum"),
        ({"loss": "gamma"}, [1, 0, 2], "strictly positive"),
        ({"loss": "tweedie"}, [1, -1, 2], "non-negative"),
        ({"loss": "tweedie", "power": 2}, [1, 0, 2], "strictly positive"),
        ({"loss": "tweedie", "power": 0.5}, [1, 2, 3], "power must be"),
        ({"loss": "huber"}, [1, 2, 3], "loss must be one of"),
        ({"loss": "quantile"}, [1, 2, 3], "quantile must be"),
        ({"loss": "quantile", "quantile": 1}, [1, 2, 3], "quantile must be"),
    ],
)
def test_bad_input_is_refused(parameters, y, message):
    with pytest.raises(ValueError, match=message):
        BoostedGPRegressor(**parameters).fit(np.eye(3), y)
