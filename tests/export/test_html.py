"""The page for a committee."""

import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.stats import ks_2samp
from sklearn import metrics
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, ScorecardClassifier, export
from skdssgp.export import _html_figures
from tests.export.cases import TEXTS, case
from tests.helpers import mixed
from tests.monitor.tables import fitted, payments


class Page(HTMLParser):
    """A report's tags, its text, the text in its images, and its tables as lists of rows."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.images, self.text, self.tables, self._cells = set(), [], "", [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            (_, _), (_, source) = attributes
            svg = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True)
            self.images.append("".join(ElementTree.fromstring(svg).itertext()))
        elif tag == "table":
            self.tables.append([])
        elif tag in ("tr", "caption"):
            self.tables[-1].append([])
        if tag in ("td", "th", "caption"):
            self._cells = self.tables[-1][-1]
            self._cells.append("")

    def handle_endtag(self, tag):
        self._cells = []

    def handle_data(self, data):
        self.text += data + " "
        if self._cells:
            self._cells[-1] += data

    def rows(self, start):
        """The rows after the first, of the first table whose caption or header starts so."""
        return next(rows[1:] for rows in self.tables if "|".join(rows[0]).startswith(start))

    def numbers(self, start):
        return np.array([[*map(value, row)] for row in self.rows(start)])

    def measure(self, name):
        return value(dict(self.rows("On the rows"))[name])


def value(text):
    text = text.replace(",", "").replace("\N{EN DASH}", "nan")
    return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


def report(model, X, y, **options):
    return Page(export.to_html(model, X, y, **options))


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes most of a report's time, so this collects the axes instead."""
    drawn = {}
    monkeypatch.setattr(_html_figures, "_rendered", lambda name, ax: drawn.update({name: ax}) or "")
    return drawn


def test_the_page_has_every_part_and_users_text_stays_text():
    rng, name = np.random.default_rng(0), '<b x="$a$">\x01&amp;日'
    X = pd.DataFrame({name: rng.normal(size=600), "<i>": np.resize(TEXTS, 600)})
    y = np.where(X[name] + (X["<i>"] == TEXTS[-1]) * 3 > 0, "</td><script>", "$no")
    model = BoostedGPClassifier(monotonic_cst={name: 1}, max_terms=4, random_state=0).fit(X, y)
    source = export.to_html(model.set_params(monotonic_cst=None), X, y, title="<u>Ours")
    page, shown = Page(source), name.replace("\x01", "\\x01")
    assert source.isascii() and not page.tags & {"b", "i", "u", "script", "link"}
    for part in (
        "<u>Ours",
        f"never falls as these grow {shown}",
        "Most terms 4",
        f"Accuracy {model.score(X, y):.4g}",
        "Training rows 600",
        f"scikit-learn {sklearn.__version__}",
        repr(TEXTS[-1]),
    ):
        assert part in page.text
    assert len(page.images) == 6 and ".get(" not in page.text and " in {" not in page.text
    assert all(part in "".join(page.images) for part in (shown, TEXTS[-1], "observed", "log loss"))


X, LABELS = mixed(600)
IS_EVENT = (LABELS == "mid") ^ (np.arange(600) % 7 == 0)
WEIGHTS = np.arange(600) % 4
TERMS = ["age > 40", "age > 60", "max(age - 60, 0)", "colour == 'red'", "member * (age > 30)"]


def test_two_classes_are_measured_under_the_weights(undrawn):
    model = BoostedGPClassifier(terms=TERMS, max_rounds=0, random_state=0).fit(X, IS_EVENT)
    page = report(model, X, IS_EVENT, sample_weight=WEIGHTS)
    p, y = model.predict_proba(X)[:, 1].repeat(WEIGHTS), IS_EVENT.repeat(WEIGHTS)
    expected = {
        "Log loss": metrics.log_loss(y, p),
        "Log loss of a constant": metrics.log_loss(y, np.full(len(y), y.mean())),
        "AUC": metrics.roc_auc_score(y, p),
        "KS": ks_2samp(p[y], p[~y]).statistic,
        "Event rate": y.mean(),
    }
    assert {name: page.measure(name) for name in expected} == pytest.approx(expected, abs=6e-4)
    assert metrics.auc(*undrawn["ROC curve"].lines[0].get_data()) == pytest.approx(expected["AUC"])
    cut_offs = page.numbers("Cut-off")
    assert len(cut_offs) > 3
    for cut, alerts, precision, predicted, recall, false_alarms, _, approved, rest in cut_offs:
        on = p >= cut
        expected = on.mean(), y[on].mean(), p[on].mean(), on[y].mean(), on[~y].mean()
        np.testing.assert_allclose(
            [alerts, precision, predicted, recall, false_alarms], expected, atol=6e-4
        )
        np.testing.assert_allclose([approved, rest], [1 - on.mean(), y[~on].mean()], atol=6e-4)


def test_rare_events_get_precision_alert_rates_and_a_confusion_matrix(undrawn):
    rows, card = payments(8000, seed=1, base=-4.5), fitted("sum")[0]
    model = FixedThresholdClassifier(FrozenEstimator(card), threshold=0.3)
    page, p = report(model, rows, "fraud", by="month"), card.predict_proba(rows)[:, 1]
    assert "Accuracy" not in dict(page.rows("On the rows"))
    expected = metrics.average_precision_score(rows.fraud, p)
    assert page.measure("Average precision") == pytest.approx(expected, abs=1e-4)
    recall, precision = undrawn["Precision against recall"].lines[0].get_data()
    assert np.diff(recall, prepend=0) @ precision == pytest.approx(expected)
    np.testing.assert_allclose(page.numbers("Cut-off")[:4, 1], [0.001, 0.002, 0.005, 0.01])
    counts = [[*map(value, row[1:])] for row in page.rows("By predicted class")[1:]]
    assert counts == metrics.confusion_matrix(rows.fraud, p >= 0.3).tolist()
    month, _, auc, *_ = page.rows("month|Average precision")[1]
    expected = metrics.roc_auc_score(rows.fraud[rows.month == 2], p[rows.month == 2])
    assert month == "2" and auc.startswith(f"{expected:.3g} (")


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("name", ["sum", "card", "classes", "poisson"])
def test_a_report_without_labels(name):
    rows = payments(2000, seed=1)
    rows.loc[rows.month == 3, "age"] += 20
    page = Page(export.to_html(fitted(name)[0], rows, by="month"))
    assert page.measure("Rows") == 2000 and "AUC" not in page.text and "Event rate" not in page.text
    *_, column, index = page.rows("month|Flagged")[2]
    assert column == "age" and value(index) > 0.25


def test_the_formula_is_in_tables_and_the_effects_on_one_scale(undrawn):
    model = BoostedGPClassifier(terms=TERMS, max_rounds=0, random_state=0).fit(X, IS_EVENT)
    page, weights = report(model, X, IS_EVENT), model.terms_["weight"]
    ranges, adds = zip(*page.rows("age")[1:], strict=True)
    assert ranges == ("age <= 40", "40 < age <= 60", "age > 60", "missing")
    assert adds[1] == f"{weights[0]:.6g}" and adds[2].startswith(f"{weights[:2].sum():.6g} ")
    assert ["'red'", f"{weights[3]:.6g}"] in page.rows("colour")
    ((formula, _, weight),) = page.rows("Formula")
    assert (formula, weight) == ("member \N{MULTIPLICATION SIGN} (age > 30)", f"{weights[4]:.6g}")
    limits = [ax.get_ylim() for name, ax in undrawn.items() if name.startswith("The effect")]
    assert len(limits) == 3 and len(set(limits)) == 1


@pytest.mark.usefixtures("undrawn")
def test_a_card_has_its_points_and_cut_offs_in_points():
    card = ScorecardClassifier().fit(X, IS_EVENT)
    page, points = report(card, X, IS_EVENT), card.points(X)
    for column, own in pd.DataFrame(card.card_).groupby("column"):
        bins, shown, _, shares, rates = zip(*page.rows(column)[1:], strict=True)
        assert [*bins] == [*own["bin"]] and [*map(int, shown)] == [*own["points"]]
        expected = own["count"] / len(X), own["event_rate"]
        np.testing.assert_allclose([[*map(value, x)] for x in (shares, rates)], expected, atol=6e-4)
    for cut, alerts, precision, *_ in page.numbers("Cut-off"):
        expected = np.mean(points <= cut), IS_EVENT[points <= cut].mean()
        assert (alerts, precision) == pytest.approx(expected, abs=6e-4)
    assert "Front" not in page.text


@pytest.mark.usefixtures("undrawn")
def test_each_of_more_classes_is_measured_even_if_one_has_no_rows():
    model, (rows, y) = case("BoostedGPClassifier-3")[0], mixed(200, 3, seed=2)
    rows, y = rows[y != "top"], y[y != "top"]
    page, p = report(model, rows, y), model.predict_proba(rows)
    aucs = [metrics.roc_auc_score(y == name, p[:, k]) for k, name in enumerate(["low", "mid"])]
    np.testing.assert_allclose([value(r[3]) for r in page.rows("Class")], [*aucs, np.nan], 1e-3)
    counts = [[*map(int, row[1:])] for row in page.rows("By predicted class")[1:]]
    assert (
        counts == metrics.confusion_matrix(y, model.predict(rows), labels=model.classes_).tolist()
    )
    assert page.rows("age")[0] == ["Range", "low", "mid", "top"]


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize(
    ("loss", "name", "metric", "explained", "options"),
    [
        ("squared_error", "Mean squared error", "mean_squared_error", "r2_score", {}),
        ("absolute_error", "Mean absolute error", "mean_absolute_error", "d2_pinball_score", {}),
        (
            "quantile",
            "Pinball loss at 0.8",
            "mean_pinball_loss",
            "d2_pinball_score",
            {"alpha": 0.8},
        ),
        ("poisson", "Poisson deviance", "mean_tweedie_deviance", "d2_tweedie_score", {"power": 1}),
        ("gamma", "Gamma deviance", "mean_tweedie_deviance", "d2_tweedie_score", {"power": 2}),
        (
            "tweedie",
            "Tweedie deviance at power 1.2",
            "mean_tweedie_deviance",
            "d2_tweedie_score",
            {"power": 1.2},
        ),
    ],
)
def test_a_regressor_is_measured_by_its_own_loss(loss, name, metric, explained, options):
    y = np.random.default_rng(0).gamma(2, X.age / 50)
    model = BoostedGPRegressor(loss=loss, quantile=0.8, power=1.2, terms=["age"], max_rounds=0)
    page, predicted = report(model.fit(X, y), X, y, sample_weight=WEIGHTS), model.predict(X)
    for shown, own in (name, metric), ("Share of that explained", explained):
        expected = getattr(metrics, own)(y, predicted, sample_weight=WEIGHTS, **options)
        assert page.measure(shown) == pytest.approx(expected, rel=1e-3)


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("has_offset", [False, True])
def test_the_lift_is_of_rates_over_the_exposure(has_offset):
    rng = np.random.default_rng(0)
    rows = X.assign(years=(years := rng.uniform(0.1, 3, 600)))
    claims = rng.poisson(years * (1 + 2 * X.member))
    y, weights = (claims, None) if has_offset else (claims / years, years)
    offset = "log(years)" if has_offset else None
    model = BoostedGPRegressor(loss="poisson", offset=offset, terms=["member"], max_rounds=0)
    page = report(model.fit(rows, y, sample_weight=weights), rows, y, sample_weight=weights)
    exposures = np.bincount(X.member, years)
    rates = np.bincount(X.member, claims) / exposures
    expected = exposures, rates, rates / (claims.sum() / years.sum())
    np.testing.assert_allclose(page.numbers("Band").T[[1, 3, 5]], expected, rtol=0.01)


@pytest.mark.usefixtures("undrawn")
def test_drift_is_the_stability_index_of_each_column():
    model = BoostedGPClassifier(terms=["age", "income", "colour == 'red'", "member"], max_rounds=0)
    model.fit(X, IS_EVENT)
    rows = X.assign(income=X.income * 1.5, colour=X.colour.where(X.age < 70, "pink"))
    weights = 1 + 3 * X.member
    page = report(model, rows, IS_EVENT, sample_weight=weights)
    found = {name: (value(index), *others) for name, index, *others in page.rows("Column|PSI")}

    def index(before, now):
        before, now = np.bincount(before) / 600, np.bincount(now, weights) / weights.sum()
        return (now - before) @ np.log(now / before)

    edges = [*np.nanquantile(X.income, np.arange(1, 10) / 10), np.inf]
    expected = index(*(np.searchsorted(edges, own.income) for own in (X, rows)))
    assert found["income"][:2] == (pytest.approx(expected, rel=0.1), "large")
    assert found["member"][0] == pytest.approx(index(X.member, X.member), abs=0.01)
    assert found["age"][1] == "small" and list(found)[-1] == "age"
    unseen = np.average(X.age >= 70, weights=weights)
    assert found["colour"][1] == "large" and value(found["colour"][4]) == pytest.approx(
        unseen, 0.01
    )


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("add_indicator", [False, True])
def test_the_cells_that_a_pipeline_fills_in_are_no_drift(add_indicator):
    rows = X[["income", "age"]].to_numpy()
    model = BoostedGPClassifier(terms=["x0", "x2" if add_indicator else "x1"], max_rounds=0)
    pipeline = make_pipeline(SimpleImputer(add_indicator=add_indicator), model).fit(rows, IS_EVENT)
    assert all(value(row[1]) < 0.01 for row in report(pipeline, rows, IS_EVENT).rows("Column|PSI"))


@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
@pytest.mark.parametrize("kind", [BoostedGPClassifier, BoostedGPRegressor, ScorecardClassifier])
@pytest.mark.usefixtures("undrawn")
def test_a_constant_model_on_one_row(kind):
    rows, y = np.ones((60, 1)), np.arange(60) % 3 == 0
    assert report(kind().fit(rows, y), rows[:1], y[:1]).measure("Rows") == 1


@pytest.mark.parametrize("kind", [BoostedGPClassifier, BoostedGPRegressor])
@pytest.mark.slow
def test_the_digests_follow_the_data_and_the_model(kind):
    X, y = mixed(300, 3)
    y = y if kind is BoostedGPClassifier else X.age * 1.0
    model = kind(terms=["age"], max_rounds=0, random_state=0).fit(X, y)
    first, other = (
        re.findall(r"<td>([0-9a-f]{64})<", export.to_html(model, rows, y))
        for rows in (X, X.assign(age=X.age + 1))
    )
    assert first[0] != other[0] and first[1] == other[1]
