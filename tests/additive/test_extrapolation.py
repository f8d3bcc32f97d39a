"""The guard against terms that are huge on combinations of values that training lacked."""

import numpy as np

from skdssgp import BoostedGPRegressor
from skdssgp._additive.constraints.extrapolation import ExtrapolationGuard
from skdssgp._additive.terms import term_of
from skdssgp._additive.variables import Variable, VariableSet
from skdssgp._kernels.factors import GATE_OVER, HINGE_OVER, KIND_SHIFT, VARIABLE_SHIFT
from skdssgp._model.operators import Op


def test_only_hinges_that_the_rows_barely_share_are_unsafe():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-1, 1, (2, 2048))
    values = np.array([a, b, 0.05 - a], np.float32)
    variables = VariableSet([Variable(k, np.zeros(1), (True,) * 5) for k in range(3)], tuple(Op))
    terms = [
        term_of(*(k << VARIABLE_SHIFT | kind << KIND_SHIFT for k in pair))
        for kind, pair in [(HINGE_OVER, (0, 1)), (HINGE_OVER, (0, 2)), (GATE_OVER, (0, 2))]
    ]
    guard = ExtrapolationGuard(variables, values, rng)
    assert guard.are_safe(terms).tolist() == [True, False, True]


def test_predictions_stay_near_the_targets_on_new_combinations():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-1, 1, (1000, 1)) + 0.05 * rng.normal(size=(1000, 6))
        y = np.sin(9 * X[:, 0]) + 0.1 * rng.normal(size=1000)
        model = BoostedGPRegressor(random_state=seed).fit(X, y)
        assert np.abs(model.predict(rng.permuted(X, axis=0))).max() < 10


def test_a_term_that_few_rows_reach_is_unsafe_if_its_corner_is_far_beyond_them():
    rng = np.random.default_rng(0)
    values = rng.uniform(-1, 0.02, (3, 2048)).astype(np.float32)
    values[:, 0], values[range(3), range(1, 4)] = 0.02, 1
    variables = VariableSet([Variable(k, np.zeros(1), (True,) * 5) for k in range(3)], tuple(Op))
    terms = [
        term_of(*(k << VARIABLE_SHIFT | HINGE_OVER << KIND_SHIFT for k in range(n))) for n in (1, 3)
    ]
    guard = ExtrapolationGuard(variables, values, rng)
    assert guard.are_safe(terms).tolist() == [True, False]
