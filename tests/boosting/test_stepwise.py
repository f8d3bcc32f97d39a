"""The stepwise search against direct solutions."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skdssgp._boosting.quadratic import QuadraticModel


@given(st.integers(0, 1000), st.lists(st.integers(0, 5), max_size=12))
def test_sweeping_equals_solving_afresh(seed, toggles):
    rng = np.random.default_rng(seed)
    design, slope = rng.normal(size=(6, 30)), rng.normal(size=6)
    hessian = design @ design.T
    quadratic = QuadraticModel(hessian, -slope, np.zeros(6), 3)
    for term in toggles:
        quadratic.toggle(term)

    def solve(active):
        weights = np.zeros(6)
        weights[active] = np.linalg.solve(hessian[np.ix_(active, active)], slope[active])
        return weights

    active = quadratic.active
    np.testing.assert_allclose(quadratic.weights, solve(active), atol=1e-10)
    changes = [
        abs(slope @ (solve(active ^ flip) - solve(active))) / 2 for flip in np.eye(6, dtype=bool)
    ]
    np.testing.assert_allclose(quadratic.gains, changes, atol=1e-10)
