"""Metrics against scikit-learn's, and their intervals against simulation."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier

from skdssgp._estimators.wrappers.unwrapping import unwrap
from skdssgp.monitor import compare, performance
from skdssgp.monitor._metrics import metrics_of
from skdssgp.monitor._scan import Scan
from tests.monitor.tables import COLUMNS, MODELS, fitted, payments

TABLE = payments(3000, seed=1, base=-3.0)


def measured(function, *arguments, **options):
    return pd.DataFrame(function(*arguments, **options)).set_index("metric")


def alerting(name, threshold=0.15):
    return FixedThresholdClassifier(FrozenEstimator(fitted(name)[0]), threshold=threshold)


def reference(model, X, y, weights):
    """Scikit-learn's value of each metric that a model of this kind may have."""
    predicted = model.predict(X)
    if not hasattr(model, "predict_proba"):
        functions = {
            "mean_squared_error": metrics.mean_squared_error,
            "mean_absolute_error": metrics.mean_absolute_error,
            "mean_pinball_loss": partial(metrics.mean_pinball_loss, alpha=0.8),
            "r2": metrics.r2_score,
        }
        if predicted.min() > 0 <= y.min():
            functions["mean_poisson_deviance"] = metrics.mean_poisson_deviance
            functions["mean_tweedie_deviance"] = partial(metrics.mean_tweedie_deviance, power=1.3)
        return {name: f(y, predicted, sample_weight=weights) for name, f in functions.items()} | {
            "observed_over_expected": y @ weights / (predicted @ weights),
            "share_at_or_below": np.average(y <= predicted, weights=weights),
        }
    chances = model.predict_proba(X)
    result = {
        "log_loss": metrics.log_loss(y, chances, sample_weight=weights),
        "accuracy": metrics.accuracy_score(y, predicted, sample_weight=weights),
    }
    targets = pd.get_dummies(y).to_numpy()
    if chances.shape[1] == 2:
        chances, targets = chances[:, 1], y
        result["observed_over_expected"] = y @ weights / (chances @ weights)
        result["precision"] = metrics.precision_score(y, predicted, sample_weight=weights)
        result["recall"] = metrics.recall_score(y, predicted, sample_weight=weights)
    return result | {
        "roc_auc": metrics.roc_auc_score(targets, chances, sample_weight=weights),
        "average_precision": metrics.average_precision_score(
            targets, chances, sample_weight=weights
        ),
    }


@pytest.mark.parametrize("name", MODELS)
def test_each_segment_has_scikit_learns_values(name):
    model, target = fitted(name)
    model = alerting(name) if target == "fraud" else model
    table = pd.DataFrame(performance(model, TABLE, target, by="month", sample_weight="weight"))
    assert list(table) == ["month", "metric", "value", "low", "high"]
    assert ((table.low < table.value) & (table.value < table.high) | (table.value == 1)).all()
    for month, rows in TABLE.groupby("month"):
        found = table[table.month == month].set_index("metric").value.to_dict()
        expected = reference(model, rows[COLUMNS], rows[target], rows.weight)
        assert len(found) >= 4 and found == pytest.approx({k: expected[k] for k in found})


@pytest.mark.parametrize("name", ["sum", "card", "classes", "squares", "poisson"])
def test_the_influences_are_the_derivatives_of_the_metrics(name):
    model, target = fitted(name)
    model = alerting(name) if target == "fraud" else model
    scan = Scan([unwrap(model)], TABLE[:300], y=target, sample_weight="weight")
    (own,), rows = metrics_of(scan), scan.rows
    summary = own.summary(rows, False, np.inf)
    influences, change = own.influences(rows, summary), np.random.default_rng(0).normal(size=300)
    moved = own.summary(rows._replace(weights=rows.weights + 1e-6 * change), False, np.inf)
    for metric, estimate in own.estimates(summary).items():
        slope = (own.estimates(moved)[metric].value - estimate.value) / 1e-6
        assert influences[metric] @ change == pytest.approx(slope, rel=1e-3, abs=1e-8), metric


def coverage(function, models, n_rows, n_copies=1, **options):
    """The share of 300 samples whose interval has the value of 300,000 rows, by metric."""
    population = payments(300_000, seed=2, base=-3.0)
    truth = measured(function, *models, population, **options).value
    sample = payments(300 * n_rows, seed=3, base=-3.0).assign(sample=lambda t: t.index // n_rows)
    sample = sample.assign(customer=sample.index).loc[sample.index.repeat(n_copies)]
    groups = "customer" if n_copies > 1 else None
    found = measured(function, *models, sample, by="sample", groups=groups, **options)
    found = found[~found.index.str.contains("_only_")].dropna()
    truth = truth[found.index]
    return ((found.low <= truth) & (truth <= found.high)).groupby("metric").mean()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_rows", "options"),
    [(200, {}), (1500, {}), (600, {"sample_weight": "weight"}), (400, {"n_copies": 4})],
)
def test_the_intervals_of_a_classifier_cover(n_rows, options):
    alone = coverage(performance, [alerting("sum")], n_rows, y="fraud", **options)
    paired = coverage(compare, [alerting("weaker"), alerting("sum")], n_rows, y="fraud", **options)
    assert alone.between(0.91, 0.99).all() and paired.between(0.9, 0.99).all(), (alone, paired)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["classes", "squares", "quantile", "poisson"])
def test_the_intervals_of_other_models_cover(name):
    model, target = fitted(name)
    shares = coverage(performance, [model], 600, y=target)
    assert shares.between(0.9, 0.99).all(), shares


def test_counts_give_the_intervals_of_their_rows():
    model = clone(fitted("sum")[0]).set_params(frequency_weights=True)
    model.fit(TABLE[COLUMNS], TABLE.fraud)
    repeated = TABLE.loc[TABLE.index.repeat(TABLE.month)]
    pd.testing.assert_frame_equal(
        measured(performance, model, TABLE, "fraud", sample_weight="month"),
        measured(performance, model, repeated, "fraud"),
    )


def test_a_period_without_events_and_a_perfect_one_keep_some_doubt():
    model, _ = fitted("sum")
    quiet = TABLE[TABLE.fraud == 0][:50]
    table = measured(performance, model, quiet, "fraud")
    assert table.loc["roc_auc"].isna().all()
    expected = model.predict_proba(quiet)[:, 1].sum()
    assert table.loc["observed_over_expected"].tolist() == pytest.approx([0, 0, 4 / expected], 0.4)
    ranked = quiet.assign(fraud=model.predict_proba(quiet)[:, 1].argsort().argsort() >= 45)
    value, low, high = measured(performance, model, ranked, "fraud").loc["roc_auc"]
    assert (value, high) == pytest.approx((1, 1)) and 0.4 < low < 0.9


def test_a_comparison_is_paired_and_counts_the_swaps():
    old, new = alerting("weaker"), alerting("sum", 0.2)
    table = measured(compare, old, new, TABLE, "fraud")
    before, after = (measured(performance, model, TABLE, "fraud") for model in (old, new))
    np.testing.assert_allclose(table.value[after.index], after.value - before.value)
    assert (table.high - table.low).log_loss < (after.high - after.low).log_loss / 2
    was, now = old.predict(TABLE) == 1, new.predict(TABLE) == 1
    swaps = was & ~now, now & ~was
    assert table.value[-4:].tolist() == [*map(sum, swaps), *(TABLE.fraud[s].sum() for s in swaps)]
    assert not measured(compare, new, new, TABLE, "fraud").to_numpy().any()
    with pytest.raises(ValueError, match="must predict the same thing"):
        compare(new, fitted("classes")[0], TABLE, "fraud")


def test_segments_keep_their_type_and_order():
    model, _ = fitted("sum")
    months = pd.Categorical.from_codes(TABLE.month - 2, ["May", "June"], ordered=True)
    days = pd.Timestamp("2026-01-01") + pd.to_timedelta(TABLE.month, "D")
    for by, name, expected in (
        (pd.Series(months, name="when"), "when", ["May", "June", None]),
        (days.to_numpy(), "by", sorted(days.unique())),
        ("channel", "channel", ["phone", "shop", "web"]),
    ):
        assert [*dict.fromkeys(performance(model, TABLE, "fraud", by)[name])] == expected
    for by, message in ("amount", "more than 1000"), (TABLE.month.rename("low"), "Rename it"):
        with pytest.raises(ValueError, match=message):
            performance(model, TABLE, "fraud", by)
