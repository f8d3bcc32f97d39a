"""The plot of one column's effect."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from skdssgp import BoostedGPRegressor, plot
from tests.export.cases import case
from tests.helpers import mixed


def lines(model, X, column, **options):
    ax = plot.effect(model, X, column, ax=Figure().subplots(), **options)
    return ax, {
        line.get_label(): line.get_data() for line in ax.lines if line.get_label()[0] != "_"
    }


def test_the_line_is_the_partial_dependence_over_the_distribution():
    X = mixed(512)[0].assign(
        member=np.resize([True, False], 512), day=pd.date_range("2024", periods=512)
    )
    y = (X.age > 40) * (1 + 4 * X.member) + 2 * (X.colour == "red") + X.income.isna()
    texts = ["age > 40", "(age > 40) * member", "colour == 'red'", "missing(income)"]
    model = BoostedGPRegressor(terms=texts, max_rounds=0).fit(X, y)
    ax, drawn = lines(model, X, "age")
    x, effect = drawn["effect"]
    np.testing.assert_allclose(effect, 3 * ((x > 40) - (X.age > 40).mean()), atol=0.02)
    assert ax.child_axes[0].patches[0].get_data().values.sum() == 512
    ax, drawn = lines(model, X, 2)
    assert ax.get_xticklabels()[-1].get_text() == "'red'"
    assert np.ptp(drawn["effect"][1]) == pytest.approx(2, abs=0.01)
    drawn = lines(model, X, "income")[1]
    assert drawn["missing"][1][0] - drawn["effect"][1][0] == pytest.approx(1, abs=0.01)
    assert not lines(model, X, "day")[1]["effect"][1].any()


def test_weights_count_as_repeated_rows():
    model, X = case("BoostedGPClassifier-2")
    weights = np.arange(len(X) - 30) % 4
    repeated = X[30:].iloc[np.repeat(np.arange(len(weights)), weights)]

    def bars(rows, column, **options):
        patches = lines(model, rows, column, **options)[0].child_axes[0].patches
        return (
            patches[0].get_data().values if column == "age" else [p.get_height() for p in patches]
        )

    for column in "age", "colour":
        np.testing.assert_equal(bars(X[30:], column, sample_weight=weights), bars(repeated, column))
    with pytest.raises(ValueError, match="sample_weight must have shape"):
        lines(model, X, "age", sample_weight=weights)


def test_the_line_of_a_ratio_is_its_partial_dependence():
    # A model keeps the cells that three rows have as they are.
    X = np.random.default_rng(0).lognormal(size=(256, 2)).repeat(3, axis=0)
    model = BoostedGPRegressor(terms=["x0 / x1 > 0.4"], max_rounds=0).fit(X, X[:, 0] > X[:, 1])
    x, effect = lines(model, X, 1)[1]["effect"]
    means = [model.predict(np.where([False, True], value, X)).mean() for value in x]
    assert np.ptp(effect - means) < 1e-9 < np.ptp(effect)


def test_more_classes_get_a_line_each_or_the_one_asked_for():
    model, X = case("BoostedGPClassifier-3")
    drawn = lines(model, X[30:], "age")[1]
    assert list(drawn) == ["'low'", "'mid'", "'top'"]
    np.testing.assert_array_equal(
        lines(model, X[30:], "age", label="top")[1]["effect"], drawn["'top'"]
    )
    with pytest.raises(ValueError, match="'agee', which is not a column"):
        lines(model, X, "agee")


@pytest.mark.parametrize("code", [-1, 50, 999])
def test_no_line_leads_to_a_special_code(code):
    usage = np.where(np.arange(400) % 5, np.linspace(10, 90, 400), code)
    X, y = pd.DataFrame({"usage": usage}), np.where(usage == code, 7, usage / 100)
    model = BoostedGPRegressor(terms=["usage", f"usage == {code}"], max_rounds=0).fit(X, y)
    ax, drawn = lines(model, X, "usage")
    x, effect = drawn["effect"]
    assert x[0] >= 10 and x[-1] <= 90
    np.testing.assert_allclose(effect, x / 100 - y.mean(), atol=0.02)
    (diamond,) = (line for line in ax.lines if line.get_marker() == "D")
    np.testing.assert_allclose(np.ravel(diamond.get_data()), [code, 7 - y.mean()], atol=0.02)
    assert ax.child_axes[0].patches[0].get_data().edges[0] == pytest.approx(usage.min(), abs=1)
