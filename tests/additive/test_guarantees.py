"""What every fit guarantees, on tables with the quirks that have wrecked models."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, DSSGPClassifier
from skdssgp._additive.params import TrainerParams
from skdssgp._glm.rows import Rows
from skdssgp._glm.solver import StepwiseGLM
from tests.glm.losses.test_losses import REGRESSION
from tests.problems import seeds

pytestmark = pytest.mark.filterwarnings("ignore:The fitted model predicts only")
LOG_LINKS = "poisson", "gamma", "tweedie"
QUIRKS = "rare level", "few missing", "large targets", "mostly zero", "repeats", "weights"


def regressor(loss="squared_error", **parameters):
    return BoostedGPRegressor(loss=loss, **{"quantile": 0.8, "random_state": 0, **parameters})


@pytest.fixture
def small_working_sets(monkeypatch):
    """Lets a table of thousands of rows be sampled as one of hundreds of thousands is."""
    monkeypatch.setitem(TrainerParams.__init__.__kwdefaults__, "working_size", 512)


def penalised_loss(glm, limit):
    costs = glm.penalty.costs(glm.sizes[glm.sizes > 0]) ** (0.25 if limit.by_count else 1)
    return glm.objective + glm.penalty.price * costs.sum()


def ordinary_rows(rng, n):
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=[*"abc"])
    return X.assign(c=X.a + X.c / 5, g=rng.choice([*"uvw"], n))


def quirky_table(rng, loss, n, quirks):
    X = ordinary_rows(rng, n)
    score = (X.a + X.a * X.b / 2 + (X.g == "u")).to_numpy().clip(-3, 3)
    if loss in ("binary", "multiclass"):
        y = np.digitize(score + rng.logistic(size=n), [0] if loss == "binary" else [-0.5, 1])
    else:
        y = np.exp(score / 2) * rng.gamma(4, size=n)
        if "large targets" in quirks:
            y[-3:] *= 300
        if "mostly zero" in quirks and loss != "gamma":
            y[10:] *= (X.b > 1)[10:]
    if "rare level" in quirks:
        X.loc[:4, "g"], y[:5] = "rare", y.max() + (loss == "multiclass")
    if "few missing" in quirks:
        X.loc[5:7, "a"] = np.nan
    rows = np.arange(n).repeat(3 if "repeats" in quirks else 1)
    weights = rng.lognormal(size=n) if "weights" in quirks else np.ones(n)
    return X.iloc[rows], y[rows], weights[rows]


@pytest.mark.parametrize("loss", ["binary", "multiclass", *REGRESSION])
@settings(max_examples=12)
@given(
    seed=seeds,
    n_rows=st.sampled_from([60, 400, 3000]),
    limit=st.sampled_from(
        [
            {"max_rounds": 6},
            {"max_terms": 2},
            {"max_terms": 25, "max_rounds": 4},
            {"max_instructions": 9},
        ]
    ),
    quirks=st.sets(st.sampled_from(QUIRKS), max_size=3),
)
@pytest.mark.slow
def test_the_five_guarantees(small_working_sets, loss, seed, n_rows, limit, quirks):
    rng, select, n_selections = np.random.default_rng(seed), StepwiseGLM.select, []
    X, y, weights = quirky_table(rng, loss, n_rows, quirks)

    def watched(glm, candidates, n_added, limit):
        before, may_stay = penalised_loss(glm, limit), limit.shares(glm.sizes).sum() <= limit.size
        select(glm, candidates, n_added, limit)
        n_selections.append(1)
        # 1: no step raises the penalised loss, unless a limit forces it, and no weight runs away.
        assert penalised_loss(glm, limit) <= before * (1 + 1e-6) + 1e-9 or not may_stay
        assert np.isfinite(glm.weights).all()
        # 5: every loop ends.
        assert len(n_selections) < 2000

    def tempered(rows):
        result = temper(rows)
        are_wild.append(result is not rows)
        return result

    temper, are_wild = Rows.tempered, []
    is_regression = loss in REGRESSION
    model = regressor(loss) if is_regression else BoostedGPClassifier()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(StepwiseGLM, "select", watched)
        patch.setattr(Rows, "tempered", tempered)
        model.set_params(random_state=seed, **limit).fit(X, y, weights)
    assert model.n_instructions_ <= limit.get("max_instructions", 1000)
    assert len(model.terms_["text"]) <= limit.get("max_terms", 1000)

    staged = list(model.staged_predict(X) if is_regression else model.staged_predict_proba(X))
    metric = REGRESSION.get(loss, metrics.log_loss)
    losses = np.array([metric(y, own, sample_weight=weights) for own in staged])
    # 2: each model on the front beats the one before on all rows, and is as good as it is shown.
    if not any(are_wild):
        shown = model.front_["loss" if is_regression else "log_loss"]
        assert (np.diff(losses) <= 1e-3 * losses[0]).all()
        assert (losses <= shown + 1e-3 * losses[0]).all()
    # 3: totals add up, and a quantile covers its share.
    for own in staged:
        if loss in ("quantile", "absolute_error"):
            share, slack = 0.8 if loss == "quantile" else 0.5, 1e-4 * y.std()
            assert (
                weights[y < own - slack].sum()
                <= share * weights.sum()
                <= weights[y <= own + slack].sum()
            )
        elif loss in LOG_LINKS and own.max() > 0.99 * y.max():
            # The cap may have lowered some predictions.
            assert 0.9 * weights @ y < weights @ own < 1.005 * weights @ y
        else:
            observed = y if is_regression else y[:, None] == model.classes_
            np.testing.assert_allclose(weights @ own, weights @ observed, rtol=5e-3)
    # 4: no new row gets an absurd prediction.
    if loss in LOG_LINKS:
        assert model.predict(ordinary_rows(rng, 5000)).max() <= 10 * y.max()


@pytest.mark.parametrize("limit", [{}, {"max_terms": 6}])
@pytest.mark.parametrize("seed", range(2))
def test_a_rare_class_that_one_category_separates(small_working_sets, limit, seed):
    X = ordinary_rows(rng := np.random.default_rng(seed), 6000)
    y = (rng.random(6000) < expit(X.a + X.b)).to_numpy() * 1
    y[:20], X.loc[:19, "g"] = 2, "rare"
    p = BoostedGPClassifier(random_state=seed, **limit).fit(X, y).predict_proba(X)
    assert metrics.log_loss(y, p) < 0.56 and p[:20, 2].mean() > 0.5


@pytest.mark.parametrize("seed", range(3))
def test_a_few_rows_with_a_missing_value_are_not_lost_in_pruning(small_working_sets, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"day": rng.uniform(0, 10, 20_000)})
    y = 60 * X.day + rng.normal(size=20_000)
    X.loc[:7, "day"], y[:8] = np.nan, 400
    errors = regressor(max_rounds=8, random_state=seed).fit(X, y).predict(X) - y
    assert np.abs(errors[:8]).max() < 40 and errors[8:].std() < 1.1


@pytest.mark.parametrize(("size", "n_large"), [(100, 3), (1e4, 5)])
def test_a_few_large_targets_do_not_hide_a_slope(size, n_large):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=3000), "flag": (np.arange(3000) < n_large) * 1.0})
    y = X.a + size * X.flag + rng.normal(0, 0.1, 3000)
    assert regressor().fit(X, y).score(X[n_large:], y[n_large:]) > 0.97


@pytest.mark.parametrize("seed", range(2))
def test_a_huge_effect_on_a_few_rows_is_not_shared_out_among_terms(seed):
    X = ordinary_rows(rng := np.random.default_rng(seed), 20_000).assign(flag=0.0)
    X.loc[:9, "flag"] = 1
    y = np.sin(2 * X.a) * X.b + X.b**2 + 100 * X.flag + rng.normal(0, 0.1, 20_000)
    model = regressor(max_rounds=8, random_state=seed).fit(X, y)
    new = X[10:1000]
    effects = model.predict(new.assign(flag=1.0)) - model.predict(new)
    np.testing.assert_allclose(effects, 100, rtol=0.02)


@pytest.mark.parametrize("loss", LOG_LINKS)
def test_one_wrong_target_gives_no_prediction_above_it(loss):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 1000, 4))
    y = 20 + X[:, 0] + rng.normal(0, 0.3, 1000)
    y[X[:, :2].sum(axis=1).argmax()] = 1e5
    model = regressor(loss, max_rounds=6).fit(X, y)
    assert model.predict(3 * new).max() <= 1e5


@pytest.mark.parametrize("loss", LOG_LINKS)
def test_one_term_holds_the_levels_of_a_category_under_a_log_link(loss):
    rng = np.random.default_rng(0)
    zone = rng.integers(6, size=20_000)
    y = 3.0**zone * rng.gamma(3, size=20_000) if loss == "gamma" else rng.poisson(0.1 * 3.0**zone)
    model = regressor(loss, max_terms=1).fit(pd.DataFrame({"zone": pd.Categorical(zone)}), y)
    predicted = model.predict(pd.DataFrame({"zone": range(6)}))
    np.testing.assert_allclose(predicted, pd.Series(y).groupby(zone).mean(), rtol=0.05)


@pytest.mark.parametrize("loss", LOG_LINKS)
def test_a_target_that_varies_by_a_thousandth(loss):
    X = ordinary_rows(rng := np.random.default_rng(0), 1000)
    y = 101_325 + 30 * X.a + 20 * X.g.map({"u": 0, "v": 1, "w": 3}) + rng.normal(0, 3, 1000)
    assert regressor(loss).fit(X, y).score(X, y) > 0.98


@pytest.mark.parametrize(("quantile", "share"), [(0.5, 0.15), (0.5, 0.04), (0.8, 0.1)])
def test_quantiles_of_a_target_that_is_mostly_zero(quantile, share):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"promotion": rng.random(2000) < share, "noise": rng.random(2000)})
    y = np.where(X.promotion, rng.poisson(30, 2000), 0)
    predicted = regressor("quantile", quantile=quantile).fit(X, y).predict(X)
    assert predicted[X.promotion].mean() == pytest.approx(np.quantile(y[y > 0], quantile), abs=2)
    assert np.abs(predicted[~X.promotion]).mean() < 0.1


def test_validation_rows_in_other_units_are_refused():
    rng = np.random.default_rng(0)
    X = rng.normal(50, 10, (900, 2))
    y = X.sum(axis=1) + rng.normal(0, 3, 900)
    pipeline = Pipeline([("scale", StandardScaler()), ("gp", regressor())])
    with pytest.raises(ValueError, match="X_val and y_val have the columns and units"):
        pipeline.fit(X[:600], y[:600], gp__X_val=X[600:], gp__y_val=y[600:])
    with pytest.raises(ValueError, match="X_val and y_val have the columns and units"):
        regressor().fit(X[:600], y[:600], X_val=X[600:], y_val=np.log(y[600:]))
    for target in y, rng.normal(size=900):
        with warnings.catch_warnings(action="error"):
            regressor().fit(X[:600], target[:600], X_val=X[600:], y_val=target[600:])


@pytest.mark.slow
def test_the_size_for_weak_effects_on_rare_counts_does_not_swing_to_dozens():
    rng = np.random.default_rng(0)
    X, exposure = rng.normal(size=(30_000, 8)), rng.uniform(0.01, 1, 30_000)
    claims = rng.poisson(0.15 * exposure * np.exp(X @ (0.15 / np.arange(1, 9))))
    models = (regressor("poisson", random_state=seed) for seed in range(6))
    sizes = [model.fit(X, claims / exposure, exposure).n_instructions_ for model in models]
    # One effect is certain, and the next two are at the edge of what the rows can show.
    assert 1 <= min(sizes) <= max(sizes) < 20


def test_the_probabilities_of_a_program_add_up_on_all_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200_000, 3))
    y = rng.random(200_000) < expit(2 * X[:, 0] - 3)
    p = DSSGPClassifier(n_runs=1, random_state=0).fit(X, y).predict_proba(X)[:, 1]
    assert p.sum() == pytest.approx(y.sum(), rel=1e-3)
