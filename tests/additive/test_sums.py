"""Sums of terms, against the programs that their terms stand for."""

import numpy as np
from hypothesis import given

from skdssgp._additive.proposers.monomials import monomial_program
from skdssgp._additive.sums import WeightedSum, mean
from skdssgp._additive.terms import line, term_of
from skdssgp._glm.losses.log_loss import SoftmaxLoss
from skdssgp._kernels.factors import KIND_SHIFT, VARIABLE_SHIFT
from tests import reference
from tests.additive.test_extension import ALL_OPS, variables_of
from tests.problems import problem_of, rows_of, seeds

RATIO, PRODUCT = (monomial_program(((0, 1), (1, power)), ALL_OPS) for power in (-1, 1))


def random_sum(rng, programs):
    variables = variables_of(3, ALL_OPS, programs)
    terms = {
        term_of(*(k << VARIABLE_SHIFT | kind << KIND_SHIFT | c for k, kind, c in factors.tolist()))
        for n in (1, 1, 2, 2, 3)
        for factors in [rng.integers([len(variables), 5, 5], size=(n, 3))]
    }
    return WeightedSum(variables, sorted(terms), rng.normal(size=(3, 1 + len(terms))))


def plain_outputs(each, X):
    programs = map(each.variables.program, each.terms)
    return np.array([reference.run(program.instructions, X.T, len(X)) for program in programs])


@given(seeds)
def test_the_mean_of_sums_on_different_variables_has_their_mean_score(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 6, (1088, 3))
    problem, rows = problem_of(X), rows_of(SoftmaxLoss(range(3)), np.zeros(len(X)))
    sums = [random_sum(rng, programs) for programs in ([RATIO, PRODUCT], [PRODUCT, RATIO], [])]
    scores = [each.weights[:, :1] + each.weights[:, 1:] @ plain_outputs(each, X) for each in sums]
    averaged = mean(sums)
    np.testing.assert_allclose(averaged.scores(problem, rows), np.mean(scores, axis=0), 1e-4, 1e-2)
    values = averaged.variables.values(problem, rows.indices)
    spreads = averaged.variables.spreads(values, averaged.terms)
    np.testing.assert_allclose(spreads, plain_outputs(averaged, X).std(axis=1), 1e-3, 1e-4)


def test_leading_terms_come_first_and_do_not_count_as_a_sum():
    variables = variables_of(3, ALL_OPS)
    leading = WeightedSum(variables, [line(2)], np.ones((1, 2)))
    averaged = mean([WeightedSum(variables, [line(0)], np.array([[1.0, 3.0]]))], leading)
    programs = [*map(averaged.variables.program, averaged.terms)]
    assert programs == [variables.program(line(k)) for k in (2, 0)]
    assert averaged.weights.tolist() == [[1, 0, 3]]
