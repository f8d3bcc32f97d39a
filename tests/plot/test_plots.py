import matplotlib.pyplot as plt
import numpy as np
import pytest

from skdssgp import DSSGPClassifier, plot
from tests.export.cases import CASES, awkward, case
from tests.helpers import mixed, quick

every_case = pytest.mark.parametrize("name", CASES)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@every_case
@pytest.mark.slow
def test_contributions_add_up_to_the_score(name):
    model, X = case(name)
    ax = plt.gca()
    for row in 0, 9, 13, 50:
        ax.clear()
        assert plot.contributions(model, X, row, max_terms=3, ax=ax) is ax
        total = sum(bar.get_width() for bar in ax.patches)
        assert total == pytest.approx(np.max(model.decision_function(X)[row]))
        if model._state.model.functions[0].calibration:  # the last bar is then the remainder
            function = model._predictor.functions[np.argmax(model.decision_function(X)[row])]
            assert total - ax.patches[-1].get_width() == pytest.approx(
                function.raw(model._read(X))[row], abs=1e-9
            )


@every_case
def test_the_graph_shows_columns_and_stays_small(name):
    model, X = case(name)
    boxes = [
        text.get_text()
        for text in plot.program_graph(model, max_nodes=25).texts
        if text.get_bbox_patch()
    ]
    assert 2 <= len(boxes) < 50
    assert any(column in box for column in X for box in boxes)


def test_the_training_plots_show_the_records():
    model = quick(DSSGPClassifier, n_runs=3).fit(*mixed())
    lines = plot.learning_curves(model).lines
    np.testing.assert_array_equal(
        np.concatenate([line.get_ydata() for line in lines]), model.history_["loss"]
    )
    assert sum(len(points.get_offsets()) for points in plot.seed_spread(model).collections) == 3 * 3
    whole = quick(DSSGPClassifier, n_runs=3, fitness="sse").fit(*mixed())
    assert sum(len(points.get_offsets()) for points in plot.size_vs_quality(whole).collections) == 3
    blocks, rows = plot.hardness(model)
    assert len(blocks.collections[0].get_offsets()) == len(model.hardness_["block"])
    assert rows.get_yticklabels()[0].get_text() == str(model.hardness_["row"][0])


def test_the_front_on_held_out_rows():
    (model, _), (X, y) = case("BoostedGPClassifier-2"), mixed(seed=2)
    _, held_out = plot.size_vs_quality(model, X, y).lines
    assert held_out.get_ydata()[-1] == pytest.approx(100 - 100 * model.score(X, y))


@pytest.mark.filterwarnings("ignore:Glyph")
def test_awkward_text_is_drawn_as_it_is():
    model, X = awkward()
    for ax in plot.program_graph(model, max_nodes=200), plot.contributions(model, X, max_terms=60):
        ax.figure.canvas.draw()
        assert "$x^$" in " ".join(text.get_text() for text in [*ax.texts, *ax.get_yticklabels()])
