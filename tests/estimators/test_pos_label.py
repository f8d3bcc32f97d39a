"""The class that is the event."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator

from skdssgp import BoostedGPClassifier, ScorecardClassifier, explain, export, predict_table
from skdssgp.metrics import detection_rate
from tests.export import consumers
from tests.helpers import every_kind, mixed, quick

RNG = np.random.default_rng(0)
X = pd.DataFrame({"debt": RNG.normal(size=1500), "savings": RNG.normal(size=1500)})
IS_BAD = (1.5 * X.debt - X.savings + RNG.logistic(size=1500) > 2).to_numpy()
Y = np.where(IS_BAD, "bad", "good")
ROWS = pd.DataFrame({"debt": [2.0, -2.0], "savings": [2.0, -2.0]})


@every_kind
def test_the_event_sets_the_directions_but_not_the_order_of_the_outputs(kind):
    shapes = {"debt": 1, "savings": -1}
    model = quick(kind, pos_label="bad", monotonic_cst=shapes).fit(X, Y)
    model = pickle.loads(pickle.dumps(model))
    assert model.classes_.tolist() == ["bad", "good"] and model.monotonic_cst_ == shapes
    assert np.corrcoef(model.predict_proba(X)[:, 0], IS_BAD)[0, 1] > 0.5
    assert np.corrcoef(model.decision_function(X), IS_BAD)[0, 1] < -0.5
    assert explain.reasons(model, ROWS, 1).tolist() == [["debt"], ["savings"]]
    assert not model.runs_["class_index"].any()
    assert (model.runs_["false_positive_rate"] < 0.2).all()


@pytest.mark.parametrize(
    "use",
    [
        lambda model: explain.reasons(model, X),
        lambda model: explain.scorecard(model, X, Y),
        lambda model: export.to_sql(model, reasons=1),
        lambda model: export.to_html(model, X, Y),
        lambda model: ScorecardClassifier(FrozenEstimator(model)).fit(X, Y),
        lambda model: model.set_params(monotonic_cst="auto").fit(X, Y),
        lambda model: model.set_params(offset="debt").fit(X, Y),
        lambda model: detection_rate(Y, model.predict(X)),
    ],
)
def test_what_has_a_direction_asks_if_the_last_label_is_the_commoner(use):
    model = quick(BoostedGPClassifier, interaction_cst="no_interactions").fit(X, Y)
    assert export.to_sql(model)
    with pytest.raises(ValueError, match="pos_label"):
        use(model)


@pytest.mark.parametrize("max_points", [None, 5])
def test_a_card_is_that_of_the_same_event_under_other_labels(max_points):
    card = ScorecardClassifier(pos_label="bad", max_points=max_points).fit(X, Y)
    plain = ScorecardClassifier(max_points=max_points).fit(X, IS_BAD)
    assert np.corrcoef(card.points(X), plain.points(X))[0, 1] > 0.95
    risks = dict(zip(*card.risk_table_.values(), strict=True))
    np.testing.assert_allclose([*map(risks.get, card.points(X))], card.predict_proba(X)[:, 0])
    for table in card.card_, explain.scorecard(card, X, Y):
        rate = np.nansum(table["count"] * table["event_rate"]) / table["count"].sum()
        assert rate == pytest.approx(IS_BAD.mean())
    assert predict_table(card, X).read_all()["points"].to_pylist() == card.points(X).tolist()
    page = export.to_html(card, X, Y)
    assert "The event is &#x27;bad&#x27;" in page
    assert f"its points are at {'least' if max_points else 'most'}" in page


def test_an_offset_reasons_in_sql_and_the_report_speak_of_the_event():
    model = quick(BoostedGPClassifier, pos_label="bad", offset="1.5 * debt").fit(X, Y)
    chances = model.predict_proba(ROWS.assign(savings=0))[:, 0]
    assert np.diff(np.log(chances / (1 - chances))) == pytest.approx(-6)
    assert consumers.sqlite(model, ROWS, reasons=1) == [["debt"], ["savings"]]
    assert "give minus this score" in export.to_html(model, X, Y)


def test_of_several_classes_the_reasons_are_for_the_event():
    rows, y = mixed(600, 3)
    model = quick(BoostedGPClassifier, pos_label="top").fit(rows, y)
    values = explain.contributions(model, rows).values[:, :, 2]
    is_pushed = values.max(axis=1) > 1e-6
    first = explain.reasons(model, rows, 1)[:, 0]
    assert (first == rows.columns[values.argmax(axis=1)])[is_pushed].all()
    with pytest.raises(ValueError, match="pos_label='high' is not among"):
        model.set_params(pos_label="high").fit(rows, y)


@every_kind
def test_a_sound_model_of_rare_events_gets_no_warning(kind):
    y = X.debt / 2 + np.random.default_rng(1).logistic(size=1500) > 3
    assert not quick(kind).fit(X, y).predict(X).any()
