"""Each part of the search finds what it is there for."""

import numpy as np
import pytest

from skdssgp._symbolic.fitting.snapping import snapped
from skdssgp._symbolic.formulas.algebra import add, constant, multiply, power
from skdssgp._symbolic.formulas.formula import Number, free_parts, from_base
from skdssgp._symbolic.inputs.rows import relevant_inputs
from skdssgp._symbolic.search.stepwise import FormulaSearch
from skdssgp._training.parallel.stopping import StopToken
from tests.symbolic.formulas import evaluate, sample_of, vocabulary

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
FAR = np.random.default_rng(1).uniform(6, 9, (3, 50))


def assert_found(search, law, size):
    assert search.is_exact and search.champion.size <= size
    np.testing.assert_allclose(evaluate(search.champion.formula, FAR), law(*FAR), rtol=1e-8)


@pytest.mark.parametrize(
    ("law", "size"),
    [
        (lambda a, b, c: -2.2 * a**0.37 / b, 3),
        (lambda a, b, c: a * b / c - 3 * a * c, 6),
        (lambda a, b, c: np.hypot(a - b, c), 13),
        (lambda a, b, c: a / (b + 2.5 * c), 4),
        (lambda a, b, c: 3e6 * c * np.exp(-14 / a), 4),
        (lambda a, b, c: np.exp(-a * a / b + 0.3 * c), 5),
    ],
)
def test_linear_regression_alone(law, size):
    search = FormulaSearch(sample_of(law), vocabulary(), 40)
    search.start_from_regressions(StopToken())
    assert_found(search, law, size)


@pytest.mark.parametrize(
    ("law", "size"),
    [
        (lambda a, b, c: a * np.sin(2.3 * b), 3),
        (lambda a, b, c: a * np.cos(0.9 * b + 2.2), 4),
        (lambda a, b, c: a**2.4 / (7 + a**2.4), 8),
        (lambda a, b, c: c * (a + 1.7) ** -0.6, 5),
        (lambda a, b, c: c * a**b, 4),
        (lambda a, b, c: a / np.sqrt(1 + 0.1 * b * b / c), 9),
    ],
)
def test_extensions_alone(law, size):
    search = FormulaSearch(sample_of(law), vocabulary(), 40)
    search.advance(30, StopToken())
    assert_found(search, law, size)


@pytest.mark.parametrize(("exponent", "n_free"), [(1.5, 0), (-2 / 3, 0), (0.37, 2)])
def test_only_a_number_that_is_simple_within_its_error_is_snapped(exponent, n_free):
    sample = sample_of(lambda a, b, c: 3 * a**exponent, noise=0.01)
    powers = (power(from_base(k), Number(0.1, True)) for k in range(3))
    formula = snapped(
        add(constant(0.1), multiply(constant(1.0), *powers)), sample, 600, has_power=True
    ).start
    ((coefficient, ((base, own),)),) = formula
    assert sum(1 for _ in free_parts(formula)) == n_free and base == 0
    assert coefficient.value == pytest.approx(3, abs=0.01 * n_free)
    assert own.value == (pytest.approx(exponent, abs=0.01) if n_free else exponent)


def test_a_column_that_bears_on_the_size_of_the_target_is_relevant():
    X = np.random.default_rng(0).normal(size=(40, 2000))
    assert relevant_inputs(X, X[7] * X[30] + X[12] ** 2, 3) == [7, 12, 30]
