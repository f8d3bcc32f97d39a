"""Category effects: their sums, their values, and the terms that they become."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skdssgp._additive.refinement.effects import (
    Grid,
    Locator,
    best_ridge,
    best_values,
    loss_change,
    prior,
    times_hessian,
)
from skdssgp._additive.refinement.formula import WeightedTerms
from skdssgp._additive.refinement.tables import effect_terms
from skdssgp._data import Table
from skdssgp._glm.losses.regression import SquaredError
from skdssgp._model.features import Column, Naming, NumericFeature
from skdssgp._model.size import term_size
from skdssgp._training.preprocessing.problem import Problem

N_ROWS, KNOTS = 640, (-4.0, -1.0, -0.9, 2.0, 4.0)
GRIDS = Grid(0), Grid(0, 1), Grid(0, None, 0, KNOTS), Grid(0, 1, 0, KNOTS)
seeds, grids = st.integers(0, 1000), st.sampled_from(GRIDS)


def problem_with_categories(rng):
    """Columns of 12 and of 2 categories, with unseen and missing cells, and one of numbers."""
    cells = [rng.choice([*range(-1, n), np.nan], N_ROWS) for n in (12, 2)]
    columns = *(Column(str(n), tuple(map(float, range(n)))) for n in (12, 2)), Column("x")
    table = Table(np.column_stack([*cells, rng.uniform(-4, 4, N_ROWS)]), columns, Naming.NAMES)
    features, y = (NumericFeature(2, 0.0, -4.0, 4.0, 0.0, 1.0),), np.zeros(N_ROWS)
    return Problem(table, features, features, y, y, None)


def design_of(problem, grid):
    """Each row's share of each cell, written out. Unseen categories have none."""
    codes, levels, x = problem.table.matrix.T
    factors = [np.eye(14)[np.nan_to_num(codes, nan=12).astype(int) + 1] * (codes != -1)[:, None]]
    if grid.partner is not None:
        factors.append(np.eye(4)[np.nan_to_num(levels, nan=2).astype(int) + 1])
    if grid.feature is not None:
        factors.append(np.transpose([np.interp(x, KNOTS, one) for one in np.eye(len(KNOTS))]))
    design = np.ones((N_ROWS, 1))
    for factor in factors:
        design = (design[:, :, None] * factor[:, None]).reshape(N_ROWS, -1)
    return design


@given(seeds, grids, st.floats(0.01, 100))
def test_the_values_are_those_of_penalised_least_squares(seed, grid, ridge):
    rng = np.random.default_rng(seed)
    problem, is_held_out = problem_with_categories(rng), rng.random(N_ROWS) < 0.3
    g, h = rng.normal(size=(1, N_ROWS)).astype("f"), rng.random((1, N_ROWS), "f")
    places = Locator(problem, np.arange(N_ROWS)).places(grid)
    training, held_out = places.sums(g, h, is_held_out)
    design, n_knots = design_of(problem, grid), len(grid.knots)
    steps = np.diff(np.eye(n_knots), axis=0)
    roughness = np.eye(n_knots) / n_knots + 0.1 * (n_knots - 1) * steps.T @ steps
    np.testing.assert_allclose(times_hessian(prior(n_knots), np.eye(n_knots)), roughness)
    own = design * ~is_held_out[:, None]
    hessian = own.T * h @ own + ridge * np.kron(np.eye(design.shape[1] // n_knots), roughness)
    values = best_values(training, ridge)
    np.testing.assert_allclose(values.ravel(), -np.linalg.solve(hessian, g[0] @ own), atol=1e-3)
    np.testing.assert_allclose(places.read(values)[0], change := design @ values.ravel(), atol=1e-4)
    expected = (g * change + h * change**2 / 2)[0] @ is_held_out
    assert loss_change(held_out, values) == pytest.approx(expected, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("spread", [0.1, 1, 10])
def test_the_best_ridge_is_the_noise_over_the_variance_of_the_effects(spread):
    rng, sums = np.random.default_rng(0), np.zeros((2, 1, 100_000, 1, 1, 3))
    truth, n_rows = rng.normal(0, spread, sums.shape[1:-1]), 1 / spread**2
    sums[..., 0], sums[..., 1] = rng.normal(-n_rows * truth, n_rows**0.5, sums.shape[:-1]), n_rows
    assert best_ridge(sums, 1.0)[0] == pytest.approx(1 / spread**2)


@given(seeds, grids, st.sampled_from([0.001, 0.3]))
def test_the_terms_of_an_effect_give_its_values_within_the_precision(seed, grid, precision):
    rng = np.random.default_rng(seed)
    problem = problem_with_categories(rng)
    columns, features = problem.table.columns, problem.features
    values = rng.normal(size=(1, *grid.shape(columns)))
    values[:, 0] = 0
    terms = list(effect_terms(grid, values, precision, problem))
    formula = WeightedTerms(features, (), np.zeros((1, 1))).with_terms(terms)
    rows = problem.rows(SquaredError(0, 1), np.arange(N_ROWS), np.ones(N_ROWS))
    expected = design_of(problem, grid) @ values.ravel()
    np.testing.assert_allclose(formula.scores(problem, rows)[0], expected, atol=0.51 * precision)
    size, cost = sum(term_size(t.program, t.features) for t in terms), grid.cost(columns, 1)
    assert size <= cost.n_instructions and len(terms) <= cost.n_terms
