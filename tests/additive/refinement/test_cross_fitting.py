"""Refinement never judges the values of categories on the targets that they were learnt from."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from skdssgp._additive.refinement import refiner
from skdssgp._additive.refinement.cross_fitting import (
    first_fold,
    has_seen_targets,
    without_first_fold,
)
from skdssgp._additive.refinement.formula import WeightedTerms
from skdssgp._additive.refinement.limits import Limits
from skdssgp._data.table import Table
from skdssgp._glm.losses.regression import SquaredError
from skdssgp._model.constraints import UNCONSTRAINED
from skdssgp._model.features import Column, Naming
from skdssgp._model.operators import Op
from skdssgp._model.program import Program
from skdssgp._training.parallel.stopping import StopToken
from skdssgp._training.preprocessing.preprocessor import Preprocessor
from skdssgp._training.preprocessing.problem import TrainingSet

LOSS = SquaredError(0, 1)


def shops(n_shops, n_rows=4000, spread=0.0, is_grouped=False):
    """A number with a weight of 1, and shops whose effects have some spread."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=n_rows)
    shop = np.arange(n_rows) % n_shops
    y = x + spread * rng.normal(size=n_shops)[shop] + rng.normal(size=n_rows)
    columns = Column("x"), Column("shop", tuple(map(float, range(n_shops))))
    table = Table(np.column_stack([x, shop]), columns, Naming.NAMES)
    return TrainingSet(table, y, weights=None, groups=shop if is_grouped else None)


def searched_problem(data):
    """The problem as the search reads it, with one feature for each column."""
    preprocessor = Preprocessor(data, LOSS, scale=False, clip=False)
    (output,) = preprocessor.one_vs_rest([0], warm_starts=[])
    return replace(data, table=preprocessor.table).whole_problem(output)


def formula_of(searched, weights):
    """A sum of the first few features."""
    programs = tuple(map(Program.of_input, range(len(weights))))
    return WeightedTerms(searched.model_features, programs, np.array([[0.0, *weights]]))


def refiner_of(data, weights, n_terms=10):
    searched = searched_problem(data)
    progress = SimpleNamespace(report_rows=lambda n_rows: None)
    context = SimpleNamespace(
        data=data,
        loss=LOSS,
        pool=SimpleNamespace(stop=StopToken(), progress=progress),
        rng=np.random.default_rng(0),
        offset=None,
        whole=None,
    )
    limits = Limits(n_instructions=10_000, n_terms=n_terms, ops=set(Op), constraints=UNCONSTRAINED)
    return refiner.Refiner(context, searched, formula_of(searched, weights), limits)


def with_held_out_targets_shuffled(data):
    is_held_out = first_fold(searched_problem(data))
    y = data.y.copy()
    y[is_held_out] = np.random.default_rng(1).permutation(y[is_held_out])
    return replace(data, y=y)


def test_the_formula_that_is_judged_has_not_seen_the_held_out_targets():
    data = shops(400, spread=1)
    before, after = map(searched_problem, (data, with_held_out_targets_shuffled(data)))
    assert before.model_features != after.model_features
    judged = [without_first_fold(formula_of(own, [1, 1]), own) for own in (before, after)]
    assert judged[0].features[1].values == judged[1].features[1].values


def test_the_search_for_effects_starts_from_nothing_that_has_seen_them(monkeypatch):
    starts = []

    def record(search, columns, replaced, stop):
        # The values are centred on a sample of the rows, so only their differences count.
        starts.append(np.append(search.scores, np.diff(replaced[1].ravel()[1:])))

    monkeypatch.setattr(refiner.EffectSearch, "run", record)
    data = shops(400, spread=1)
    for own in data, with_held_out_targets_shuffled(data):
        refiner_of(own, [1, 1]).choose_effects(cuts={})
    np.testing.assert_allclose(*starts, atol=1e-6)


@pytest.mark.parametrize("n_shops", [8, 400])
def test_a_group_is_held_out_whole_with_or_without_cross_fitting(n_shops):
    data = shops(n_shops, is_grouped=True)
    is_held_out = first_fold(searched_problem(data))
    assert is_held_out.any()
    assert set(data.groups[is_held_out]).isdisjoint(data.groups[~is_held_out])


@pytest.mark.parametrize(
    ("is_regression", "expansion", "is_overrated"),
    [(True, 2, True), (True, 100, False), (False, 100, True)],
)
def test_only_a_regressors_small_sample_leaves_most_targets_unseen(
    is_regression, expansion, is_overrated
):
    searched = searched_problem(shops(400))
    table = replace(searched.table, expansion=np.full(len(searched.y), float(expansion)))
    searched = replace(searched, table=table, y=searched.y if is_regression else searched.y > 0)
    assert has_seen_targets(formula_of(searched, [1, 1]), searched).tolist() == [
        False,
        is_overrated,
    ]


def test_refitting_leaves_the_weight_on_cross_fitted_categories():
    # The shops say nothing, and yet on these rows their values would earn a weight of about 2.
    own = refiner_of(shops(400), [0.5, 0.1], n_terms=0)
    assert own.use_all_rows()
    _, on_number, on_shops = own.result().weights[0]
    assert on_number > 0.7
    assert on_shops == 0.1


@pytest.mark.parametrize("is_grouped", [False, True])
def test_a_pass_over_all_the_rows_does_not_learn_the_groups_by_heart(is_grouped):
    own = refiner_of(shops(40, spread=1, is_grouped=is_grouped), [1])
    assert own.use_all_rows()
    formula = own.result()
    columns = {formula.features[k].column for term in formula.programs for k in term.inputs}
    assert columns == ({0} if is_grouped else {0, 1})
