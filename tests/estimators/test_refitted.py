"""New weights on the same terms, and new points in the same bins."""

import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, DSSGPClassifier, ScorecardClassifier
from skdssgp.monitor import drift
from tests.helpers import every_kind, quick
from tests.monitor.tables import COLUMNS, MODELS, fitted, payments

OLD = payments(6000, base=-3.0)


def changed(n_rows, seed, slope=0.0, shift=0.0):
    """Payments in which the risk has moved, and has another slope in the age."""
    table, rng = payments(n_rows, seed, base=-3.0), np.random.default_rng([seed, 1])
    score = logit(table.chance) + shift + slope * (table.age - 50) / 30
    return table.assign(
        chance=expit(score),
        fraud=rng.binomial(1, expit(score)),
        claims=rng.poisson(10 * expit(score)),
        cost=score + rng.normal(size=n_rows),
    )


NEW = changed(4000, 1, slope=1.5, shift=0.5)


@pytest.mark.parametrize("name", [name for name in MODELS if name not in ("card", "programs")])
def test_the_terms_stay_and_the_totals_match(name):
    model, target = fitted(name)
    before = pickle.dumps(model)
    new = model.refitted(NEW, target, "weight")
    assert pickle.dumps(model) == before and type(new) is type(model)
    np.testing.assert_array_equal(new.transform(NEW), model.transform(NEW))
    observed, predicted = NEW[target], new.predict(NEW)
    if hasattr(model, "classes_"):
        observed, predicted = pd.get_dummies(observed, dtype=float), new.predict_proba(NEW)
    elif name == "quantile":
        observed, predicted = np.full(len(NEW), 0.8), observed <= predicted
    np.testing.assert_allclose(NEW.weight @ predicted, NEW.weight @ observed, rtol=1e-3)
    again = pickle.loads(pickle.dumps(new))
    np.testing.assert_array_equal(again.predict(NEW), new.predict(NEW))
    assert drift(new, NEW, sample_weight="weight")["psi"].max() < 0.01


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("sum", sm.families.Binomial),
        ("squares", sm.families.Gaussian),
        ("poisson", sm.families.Poisson),
    ],
)
def test_the_prior_goes_from_none_to_all(name, family):
    model, target = fitted(name)
    plain = sm.GLM(NEW[target], sm.add_constant(model.transform(NEW)), family()).fit().params[1:]
    free, half, fixed = (
        model.refitted(NEW, target, prior_rows=n).terms_["weight"] for n in (0, 4000, math.inf)
    )
    np.testing.assert_allclose(free, plain, rtol=2e-3, atol=1e-4)
    np.testing.assert_allclose(fixed, model.terms_["weight"], atol=1e-5)
    assert 0.25 < (half[1] - fixed[1]) / (free[1] - fixed[1]) < 0.75


@pytest.mark.parametrize("is_card", [False, True])
def test_the_weights_move_as_far_as_the_evidence_warrants(is_card):
    model = BoostedGPClassifier(random_state=0)
    model = (ScorecardClassifier(model) if is_card else model).fit(OLD[COLUMNS], OLD.fraud)

    def excess_losses(slope):
        """Over the true chances, for the refit, no shrinkage, and no change."""
        test, losses = changed(20_000, 9, slope), []
        for seed in range(1, 6):
            rows = changed(700, seed, slope)
            refits = (model.refitted(rows, "fraud", prior_rows=n) for n in (None, 0, math.inf))
            losses.append([log_loss(test.fraud, own.predict_proba(test)) for own in refits])
        return np.mean(losses, axis=0) - log_loss(test.fraud, test.chance)

    refit, free, fixed = excess_losses(0.0)
    assert refit < 0.6 * free and refit < fixed + 0.002
    refit, free, fixed = excess_losses(2.0)
    assert refit < 0.3 * fixed and refit < 1.2 * free


@every_kind
def test_the_constraints_hold_when_the_rows_go_against_them(kind):
    model = quick(kind, monotonic_cst={"age": -1, "amount": 1}).fit(OLD[COLUMNS], OLD.fraud)
    new, rows = model.refitted(changed(5000, 1, slope=3), "fraud"), OLD[COLUMNS][:300]
    assert new.terms_["text"] == model.terms_["text"]
    by_age = np.array([new.decision_function(rows.assign(age=age)) for age in range(10, 95, 4)])
    assert (np.diff(by_age, axis=0) <= 1e-12).all()
    doubled = new.decision_function(rows.assign(amount=2 * rows.amount))
    assert (doubled - new.decision_function(rows)).mean() > 0.1


@pytest.mark.parametrize("max_points", [None, 6])
@pytest.mark.parametrize("pos_label", ["bad", "worse"])
def test_a_card_keeps_its_bins_its_shapes_and_its_scale(max_points, pos_label):
    def labels(table):
        return np.where(table.fraud, pos_label, "good")

    def coded(table):
        return table[COLUMNS].assign(age=table.age.mask(table.weight < 0.4, 45.5))

    learner = BoostedGPClassifier(terms=["age == 45.5"], monotonic_cst={"age": -1}, random_state=0)
    card = ScorecardClassifier(learner, max_points=max_points, pos_label=pos_label)
    card, rows = card.fit(coded(OLD), labels(OLD)), changed(6000, 1, slope=3, shift=0.7)
    new = card.refitted(coded(rows), labels(rows))
    assert new.card_["bin"].tolist() == card.card_["bin"].tolist()
    assert new.card_["count"].sum() == card.card_["count"].sum()
    risks = new.predict_proba(coded(rows))[:, int(pos_label > "good")]
    assert risks.sum() == pytest.approx(rows.fraud.sum(), rel=0.01)
    ages = coded(rows).iloc[[0] * 60].assign(age=np.arange(20, 80))
    assert (np.diff(new.points(ages)) * (-1 if max_points else 1) >= 0).all()
    if max_points:
        assert 0 <= new.card_["points"].min() < new.card_["points"].max() <= max_points
    else:
        points, risk = new.risk_table_.values()
        np.testing.assert_allclose(risk / (1 - risk), 2 ** ((600 - points) / 20) / 50)


def test_an_offset_keeps_its_weight_and_the_cap_makes_room():
    model = BoostedGPRegressor(loss="poisson", offset="log(weight)", terms=["age"], max_rounds=0)
    model.fit(OLD[["age", "weight"]], OLD.claims)
    new = model.refitted(NEW, 1000 * NEW.claims)
    assert new.terms_["weight"][0] == 1
    assert new.predict(NEW).sum() == pytest.approx(1000 * NEW.claims.sum(), rel=1e-5)


def test_terms_of_any_size_and_terms_that_no_new_row_has():
    def dated(table):
        return table.assign(time=1.7e9 + table.age, rare=table.age > 70)

    model = BoostedGPRegressor(terms=["time", "rare"], max_rounds=0)
    model.fit(dated(OLD)[["time", "rare"]], 1e12 * OLD.cost)
    rows = dated(NEW[NEW.age <= 70])
    weights = model.refitted(rows, 1e12 * rows.cost).terms_["weight"]
    slope = 1e12 * np.polyfit(rows.age, rows.cost, 1)[0]
    assert weights == pytest.approx([slope, model.terms_["weight"][1]], rel=0.03)


@pytest.mark.slow
def test_the_totals_are_those_of_a_whole_lazy_table(monkeypatch):
    monkeypatch.setattr("skdssgp._data.streams.SamplingPlan.size", lambda self, width: 3000)
    rows = changed(100_000, 2, slope=1, shift=-1)
    for name in "sum", "poisson":
        model, target = fitted(name)
        new = model.refitted(pl.from_pandas(rows).lazy(), target)
        predicted = new.predict_proba(rows)[:, 1] if name == "sum" else new.predict(rows)
        assert new.n_samples_seen_ < 5000
        assert predicted.sum() == pytest.approx(rows[target].sum(), rel=0.002)


def test_what_cannot_be_refitted_is_named():
    model, _ = fitted("sum")
    assert not hasattr(fitted("programs")[0], "refitted") and hasattr(DSSGPClassifier(), "refitted")
    with pytest.raises(NotFittedError):
        clone(model).refitted(NEW, "fraud")
    for arguments, options, message in (
        ((NEW, "fraud"), {"prior_rows": -1}, "prior_rows must be"),
        ((NEW[NEW.fraud == 0], "fraud"), {}, "rows of every class"),
        ((NEW.drop(columns="age"), "fraud"), {}, "yet now missing"),
    ):
        with pytest.raises(ValueError, match=message):
            model.refitted(*arguments, **options)
