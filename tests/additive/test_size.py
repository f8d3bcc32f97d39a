"""How long a model is, and what counts towards that."""

import pickle
import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, export, load, save
from skdssgp.explain import contributions
from tests.export import consumers
from tests.export.cases import assert_agrees
from tests.helpers import mixed


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_a_line_is_short(seed):
    rng = np.random.default_rng(seed)
    X, noise = rng.normal(size=(1000, 8)), rng.logistic(size=1000)
    line = 2 * X[:, 0] - X[:, 1] + noise
    for kind, of in (BoostedGPRegressor, np.array), (BoostedGPClassifier, np.sign):
        assert 2 <= kind(random_state=0).fit(X, of(line)).n_instructions_ <= 3


@pytest.mark.parametrize(
    ("kind", "of"), [(BoostedGPRegressor, np.array), (BoostedGPClassifier, np.sign)]
)
@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
@pytest.mark.slow
def test_noise_seldom_gives_a_term(kind, of):
    sizes = []
    for rng in map(np.random.default_rng, range(12)):
        X, noise = rng.normal(size=(1000, 8)), rng.logistic(size=1000)
        sizes.append(kind(random_state=0).fit(X, of(noise)).n_instructions_)
    assert np.count_nonzero(sizes) <= 2


def test_the_front_is_out_of_fold():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5400, 30))
    y = X[:, :15].sum(axis=1) + 2 * rng.normal(size=5400)
    model = BoostedGPRegressor(random_state=0).fit(X[:400], y[:400])
    errors = np.square(model.predict(X) - y)
    assert model.front_["loss"][-1] > 1.05 * errors[:400].mean()
    assert model.front_["loss"][-1] == pytest.approx(errors[400:].mean(), rel=0.3)


@pytest.mark.parametrize("spell", ["shop-{:04}-of-the-northern-region".format, "{:05}".format, int])
@pytest.mark.slow
def test_ten_named_categories_cost_an_instruction(spell):
    rng = np.random.default_rng(0)
    shop, effects = (5000 * rng.random(40_000) ** 3).astype(int), 2 * rng.normal(size=5000)
    X = pd.DataFrame({"shop": list(map(spell, shop.tolist())), "x": rng.normal(size=40_000)})
    y = rng.random(40_000) < expit(effects[shop] + X.x / 2)
    model = BoostedGPClassifier(max_instructions=30, categorical_features=[0], random_state=0)
    sql = export.to_sql(model.fit(X[:30_000], y[:30_000]))
    n_named = len(set(re.findall(r"'(?:shop-)?\d+", sql)))
    assert 100 < n_named <= 10 * model.n_instructions_ + 15 <= 315 and len(sql) < 20_000
    assert roc_auc_score(y[30_000:], model.decision_function(X[30_000:])) > 0.7
    assert_agrees(consumers.sqlite, model, X[:500])
    assert re.search(r"\('?[\w-]+'?, [^()]*\): ", "".join(model.terms_["text"]))


def test_the_sql_keeps_the_terms_of_a_column_together():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 1000, (3000, 3)), columns=[*"abc"])
    y = 9 * (X.c > 500) + np.sin(X.a / 100) + np.cos(X.b / 100) + 0.1 * rng.normal(size=3000)
    model = BoostedGPRegressor(interaction_cst="no_interactions", random_state=0).fit(X, y)
    terms, sql = model.terms_, export.to_sql(model)
    numbers = [int(number) - 1 for number in re.findall(r" AS term_(\d+)", sql)]
    assert sorted(numbers) == list(range(len(terms["text"])))
    assert sum(a != b for a, b in pairwise(terms["columns"][n] for n in numbers)) == 2
    assert re.search(r'CASE WHEN "c" > 500 THEN \S+ ELSE \S+ END AS term_', sql)


def test_a_stored_boosted_model_keeps_its_constraints_and_terms(tmp_path):
    X, y = mixed(500)
    model = BoostedGPClassifier(
        monotonic_cst={"age": 1},
        interaction_cst=[{"age", "member"}],
        terms=["age > 40"],
        random_state=0,
    ).fit(X, y)
    save(model, tmp_path / "model.json")
    for again in load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_equal(again.terms_, model.terms_)
        np.testing.assert_equal(contributions(again, X), contributions(model, X))
        assert again._state.model == model._state.model
        assert clone(again).fit(X, y).terms_["text"] == model.terms_["text"]
