"""The parameter `scoring`."""

import itertools
import pickle

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics import f1_score, get_scorer, make_scorer

from skdssgp import CascadeGPClassifier, DSSGPClassifier, load, save
from skdssgp.subsets import SubsetStrategy, Visit
from tests.helpers import curved, linear, mixed, paper_kinds, quick

both_fitnesses = pytest.mark.parametrize("fitness", ["log_loss", "sse"])


@paper_kinds
@both_fitnesses
@pytest.mark.parametrize("sign", [1, -1])
def test_the_scorer_chooses_the_run(kind, fitness, sign):
    own = {"n_layers": 1} if kind is CascadeGPClassifier else {}
    model = quick(kind, n_runs=5, fitness=fitness, **own)
    model.set_params(scoring=lambda fitted, X, y: sign * fitted.n_instructions_).fit(*curved())
    sizes, kept = (model.runs_[name].reshape(-1, 5) for name in ("n_instructions", "kept"))
    assert sizes.min() < sizes.max()
    # The scorer sees each member of a cascade's run, and runs_ counts the terms they share once.
    slack = 0.02 if kind is CascadeGPClassifier and fitness == "log_loss" else 0
    np.testing.assert_allclose(sign * sizes[kept], (sign * sizes).max(axis=1), rtol=slack)
    assert fitness == "log_loss" or sizes[kept].item() == model.n_instructions_


@both_fitnesses
def test_the_scorer_chooses_the_layers(fitness):
    def last_layer(sign):
        model = quick(
            CascadeGPClassifier, n_layers=6, fitness=fitness, max_blocks=1, max_subsets=20
        )
        calls = itertools.count()
        runs = model.set_params(scoring=lambda *_: sign * next(calls)).fit(*curved(3000)).runs_
        return runs["layer"][runs["kept"]].max()

    def n_kept(sign):
        model = quick(
            CascadeGPClassifier, n_layers=6, fitness=fitness, max_blocks=1, max_subsets=20
        )
        model.set_params(
            scoring=lambda fitted, X, y: sign * len(fitted._state.model.functions[0].programs)
        )
        return len(model.fit(*curved(3000))._state.model.functions[0].programs)

    if fitness == "log_loss":
        assert (last_layer(-1), last_layer(1)) == (0, 5)
    else:
        assert n_kept(-1) == 1 < n_kept(1)


class EveryRow(SubsetStrategy):
    def visits(self, y, rng):
        yield Visit(np.arange(750), n_subsets=200)


def test_the_scorer_gets_held_out_rows_as_they_were_given():
    (X, y), calls = mixed(1000, 3), []
    weights = np.arange(1000) % 4 / 2

    def scoring(fitted, X_part, y_part, sample_weight):
        assert X_part.equals(X.loc[X_part.index]) and (y_part == y[X_part.index]).all()
        np.testing.assert_array_equal(sample_weight, weights[X_part.index])
        assert fitted.predict_proba(X_part).shape == (len(y_part), 3)
        calls.append(len(y_part))
        return fitted.score(X_part, y_part)

    model = DSSGPClassifier(strategy=EveryRow(), n_runs=2, scoring=scoring, class_weight="balanced")
    model.set_params(random_state=0).fit(X, y, weights)
    assert len(calls) == 2 and calls[0] == pytest.approx(150, abs=2)


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        sparse.coo_array,
        np.ndarray.tolist,
        pl.from_numpy,
        lambda X: [dict(zip("abcde", row, strict=True)) for row in X],
    ],
)
def test_every_kind_of_table_can_be_scored(convert):
    X, y = curved(500)
    expected = quick(DSSGPClassifier, scoring=get_scorer("f1")).fit(X, y).decision_function(X)
    model = quick(DSSGPClassifier, scoring="f1").fit(convert(X), y)
    np.testing.assert_array_equal(model.decision_function(convert(X)), expected)


def test_a_scorer_of_many_classes_in_a_stream(tmp_path):
    X, y = mixed(900, 3)
    model = quick(DSSGPClassifier, scoring="roc_auc_ovr")
    for part in slice(450), slice(450, None):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[part], y[part], np.unique(y))))
    save(model, tmp_path / "model.json")
    assert load(tmp_path / "model.json").scoring == "roc_auc_ovr" and model.score(X, y) > 0.8


@pytest.mark.parametrize(
    ("scoring", "message"),
    [
        ("f2", "get_scorer_names"),
        (["f1"], "get_scorer_names"),
        (f1_score, "make_scorer"),
        (lambda *_: {"a": 1}, "one number"),
    ],
)
def test_a_bad_scorer_is_named(scoring, message):
    with pytest.raises(ValueError, match=f"scoring.*{message}"):
        quick(DSSGPClassifier, scoring=scoring).fit(*linear(100))


def test_a_run_without_a_score_loses():
    scores = iter([np.nan, -5.0, np.nan])
    model = quick(DSSGPClassifier, n_runs=3, scoring=lambda *_: next(scores)).fit(*linear(200))
    assert model.runs_["kept"].tolist() == [False, True, False]


def test_a_metric_without_weights_gets_typical_rows_of_a_sampled_table(monkeypatch):
    for name in "MIN_SIZE", "MAX_SIZE":
        monkeypatch.setattr(f"skdssgp._data.streams.sampling.{name}", 4000)
    (X, y), shares = linear(40_000, threshold=2), []

    def metric(truth, predicted):
        shares.append(np.mean(truth))
        return np.mean(truth == predicted)

    quick(DSSGPClassifier, scoring=make_scorer(metric)).fit(pl.DataFrame(X), y)
    # In the sample itself, the share is about a half.
    assert shares == pytest.approx([y.mean()] * len(shares), abs=0.02) and shares
