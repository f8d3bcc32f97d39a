"""Drift against figures from the training rows themselves."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from skdssgp import BoostedGPClassifier, DSSGPRegressor, load, save
from skdssgp.explain import contributions
from skdssgp.monitor import drift
from tests.estimators.storage.test_storage import FIXTURES, fixture_rows
from tests.monitor.tables import COLUMNS, MODELS, fitted, payments

TRAINING, NEW = payments(6000, base=-3.0), payments(20_000, seed=1)
MOVED = NEW.assign(age=NEW.age + 10)


def measured(*arguments, **options):
    return pd.DataFrame(drift(*arguments, **options)).set_index("column")


def index(before, now):
    edges = np.quantile(before, np.arange(1, 10) / 10)
    before, now = (np.bincount(edges.searchsorted(x), None, 10) / len(x) for x in (before, now))
    return (now - before) @ np.log(now / before)


@pytest.mark.parametrize("name", MODELS)
def test_rows_like_those_of_training_have_not_drifted(name):
    table = measured(fitted(name)[0], NEW)
    assert table.index[-1] == "score" and len(table) > 1 and (table.psi < 0.012).all()


def test_a_moved_column_shows_in_its_index_and_in_the_score(tmp_path):
    save(fitted("sum")[0], tmp_path / "model.json")
    model, rows = load(tmp_path / "model.json"), NEW.assign(amount=1.7 * NEW.amount)
    table, (before, now) = measured(model, rows), map(model.decision_function, (TRAINING, rows))
    assert table.psi.amount == pytest.approx(index(TRAINING.amount, rows.amount), rel=0.1)
    assert table.psi.score == pytest.approx(index(before, now), rel=0.15)
    assert table.score_shift.score == pytest.approx(now.mean() - before.mean())
    assert table.score_shift.amount == pytest.approx(table.score_shift.score, abs=0.03)
    assert table.flagged.tolist() == pytest.approx([model.predict(rows).mean()] * 4)


def test_an_interaction_blames_the_column_that_moved():
    model, _ = fitted("sum")
    shifts = measured(model, MOVED).score_shift
    before, now = (contributions(model, own).values.sum(axis=1).mean() for own in (NEW, MOVED))
    assert shifts.age == pytest.approx(now - before, abs=0.02) and abs(shifts.channel) < 0.02


def test_the_shift_is_towards_the_event():
    y = np.where(TRAINING.fraud, "bad", "good")
    model = clone(fitted("sum")[0]).set_params(pos_label="bad").fit(TRAINING[COLUMNS], y)
    pd.testing.assert_frame_equal(
        measured(model, MOVED), measured(fitted("sum")[0], MOVED), atol=5e-3
    )


def test_each_smaller_model_knows_its_own_scores():
    X = TRAINING[["amount", "age"]]
    boosted = BoostedGPClassifier(random_state=0).fit(X, TRAINING.fraud)
    formula = DSSGPRegressor(max_rounds=1, random_state=0).fit(X, TRAINING.cost)
    for model in boosted.pruned(1), formula.pruned(2), formula:
        assert measured(model, NEW).psi.score < 0.012


def test_segments_missing_cells_and_unseen_categories():
    rows = NEW.assign(
        age=NEW.age.mask((NEW.month == 2) & (NEW.weight > 2)),
        channel=NEW.channel.mask((NEW.month == 3) & (NEW.weight > 2), "app"),
    )
    table = pd.DataFrame(drift(fitted("sum")[0], rows, "month")).set_index(["month", "column"])
    assert table.psi[table.psi > 0.25].index.tolist() == [(2, "age"), (3, "channel")]
    assert table.missing[2, "age"] == pytest.approx(rows.age[rows.month == 2].isna().mean())
    assert table.beyond[3, "channel"] == pytest.approx((rows.weight[rows.month == 3] > 2).mean())


def test_a_reference_takes_the_place_of_the_training_rows():
    model, _ = fitted("sum")
    table = measured(model, MOVED, reference=MOVED)
    assert (table.psi < 0.005).all() and (table.score_shift.abs() < 0.01).all()
    old, rows = load(FIXTURES / "version3" / "boosted.json"), fixture_rows(3)
    with pytest.raises(ValueError, match="Pass them as reference"):
        drift(old, rows)
    assert (measured(old, rows, reference=rows).psi < 0.02).all()


def test_a_column_named_score_is_told_from_the_score():
    X = TRAINING[["age"]].rename(columns={"age": "score"})
    model = BoostedGPClassifier(terms=["score"], max_rounds=0).fit(X, TRAINING.fraud)
    assert drift(model, X)["column"].tolist() == ["`score`", "score"]
