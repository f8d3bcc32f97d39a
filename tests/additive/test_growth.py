"""Rules of growth and pruning, each on a table that needs it."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes

from skdssgp import BoostedGPClassifier
from skdssgp._additive import grower
from skdssgp._additive.proposers.derived import DerivedSearch
from skdssgp._additive.proposers.score_tests import GradientSample
from skdssgp._model.operators import Op
from tests.helpers import mixed


def search(columns, y):
    inputs = dict(enumerate(np.float32(columns)))
    gradients, weights = np.float32([y - y.mean()]), np.ones(len(y))
    halves = [GradientSample.of(inputs, gradients, weights, slice(k, None, 2)) for k in (0, 1)]
    return DerivedSearch(halves, inputs, [Op.ADD, Op.MUL, Op.DIV])


def test_only_columns_that_grow_together_are_contrasted():
    rng = np.random.default_rng(0)
    size, other = rng.lognormal(size=(2, 500))
    length, width = size * rng.lognormal(0, 0.1, (2, 500))
    (ratio,) = search([length, other, width], rng.normal(size=500)).contrasts()
    assert set(ratio.inputs) == {0, 2}


def test_noise_gives_few_products_however_many_are_tried():
    rng = np.random.default_rng(0)
    searches = [search(rng.uniform(-1, 1, (20, 400)), rng.normal(size=400)) for _ in range(10)]
    assert sum(bool(each.monomials()) for each in searches) <= 4


@pytest.mark.filterwarnings("ignore:The fitted model predicts only")
def test_evolution_runs_again_only_if_the_loss_has_fallen(monkeypatch):
    widen, losses = grower.Grower.widen_search, {}

    def recorded(self):
        before = self.proposer.row_evaluations
        has_added = widen(self)
        if self.proposer.row_evaluations > before:
            losses.setdefault(self, []).append(self.stopping.least_loss)
        return has_added

    monkeypatch.setattr(grower.Grower, "widen_search", recorded)
    # With no significance asked, every search adds a variable, and growth resumes in vain.
    monkeypatch.setattr(
        "skdssgp._additive.proposers.residuals.chance_gain", lambda n_tried: -np.inf
    )
    rng = np.random.default_rng(0)
    model = BoostedGPClassifier(max_rounds=12, random_state=0)
    model.fit(rng.normal(size=(1000, 5)), rng.random(1000) < 0.5)
    assert losses and all((np.diff(own) < 0).all() for own in losses.values())


def test_steep_lines_are_not_shared_out_among_many_terms():
    sizes = [
        BoostedGPClassifier(random_state=s).fit(*mixed(2000)).n_instructions_ for s in range(5)
    ]
    assert np.median(sizes) < 40


def test_a_limit_on_terms_does_not_let_them_gather_idle_factors():
    X, progression = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X, y = X[["age", "bmi", "bp", "s3"]], progression > 140
    models = (BoostedGPClassifier(max_terms=3, random_state=seed) for seed in range(8))
    assert np.mean([model.fit(X, y).n_instructions_ for model in models]) < 3.5


@pytest.mark.parametrize(("n_waves", "noise", "grows"), [(12, 1, True), (0, 0, False)])
def test_the_working_set_and_the_size_grow_only_where_more_rows_pay(
    n_waves, noise, grows, monkeypatch
):
    rng, sizes, validate = np.random.default_rng(0), [], grower.Grower.validate
    X = rng.normal(size=(70_000, 12))
    logits = 9 * X[:, 0] * (not grows) + np.sin(6 * X[:, :n_waves]).sum(axis=1) / 2

    def recording(self):
        sizes.append(len(self.glm.rows))
        return validate(self)

    monkeypatch.setattr(grower.Grower, "validate", recording)
    model = BoostedGPClassifier(random_state=0, max_rounds=14)
    model.fit(X, logits > noise * rng.logistic(size=len(X)))
    assert (max(sizes) > 30_000, model.n_instructions_ > 300) == (grows, grows)


def test_for_rare_events_the_search_grows_and_the_working_set_does_not(monkeypatch):
    rng, seen, validate = np.random.default_rng(0), set(), grower.Grower.validate
    X = rng.normal(size=(60_000, 4))
    y = np.sin(3 * X).sum(axis=1) - 6.5 > rng.logistic(size=len(X))

    def recording(self):
        seen.add((self.growth, self.working_sets.size))
        return validate(self)

    monkeypatch.setattr(grower.Grower, "validate", recording)
    BoostedGPClassifier(random_state=0).fit(X, y)
    assert seen == {(1, 16_384), (2, 16_384)}
