"""Terms as factors and as programs, and their extensions against trying every one."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from skdssgp import BoostedGPClassifier
from skdssgp._additive.constraints.rules import TermRules
from skdssgp._additive.proposers.construction import allowed_kinds
from skdssgp._additive.proposers.extension import TermExtender
from skdssgp._additive.proposers.monomials import monomial_program
from skdssgp._additive.terms import CONSTANT, term_of
from skdssgp._additive.variables import Variable, VariableSet
from skdssgp._glm.penalty import Penalty
from skdssgp._kernels.extension import Subset
from skdssgp._kernels.factors import HINGE_OVER, KIND_SHIFT, VARIABLE_SHIFT
from skdssgp._model.constraints import Constraints
from skdssgp._model.features import NumericFeature
from skdssgp._model.operators import N_REGISTERS, WITH_THRESHOLD, Op
from tests import reference
from tests.problems import problem_of, seeds

ALL_OPS = tuple(Op)[1:]
FAMILIES = {
    "gate": (Op.GATE_ABOVE, Op.GATE_BELOW),
    "hinge": (Op.HINGE_ABOVE, Op.HINGE_BELOW),
    "product": (Op.MUL,),
}
CUTS = np.arange(1, 6) + 0.5
PARENT = term_of(2 << VARIABLE_SHIFT | HINGE_OVER << KIND_SHIFT)


def variables_of(n_features, ops, programs=()):
    return VariableSet(
        [Variable(k, CUTS, (True,) * 5) for k in [*range(n_features), *programs]], ops
    )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("parent", "in_model"), [(CONSTANT, False), (PARENT, False), (PARENT, True)]
)
@settings(max_examples=15)
@given(
    seeds,
    st.sampled_from([0.0, 5.0]),
    st.integers(0, 1),
    st.sampled_from([128, 1280]),
    st.booleans(),
)
def test_the_extension_found_has_the_greatest_gain(
    family, parent, in_model, seed, ridge, output, n, rising
):
    rng, ops, rising = np.random.default_rng(seed), FAMILIES[family], rising and parent == CONSTANT
    X = rng.integers(1, 7, (n, 3)) * 1.0
    g, h = (
        np.float32([reference.centred_derivatives(rng, n) for _ in range(2)]).swapaxes(0, 1).copy()
    )
    variables = variables_of(3, (*ops, Op.ABOVE, Op.BELOW, Op.RAMP_ABOVE, Op.RAMP_BELOW, Op.ADD))
    variables.may_follow[0] = variables.may_follow[1]
    features = [NumericFeature(k, 0.0, 1.0, 6.0, 0.0, 1.0) for k in range(3)]
    problem = replace(problem_of(X), model_features=features)
    rules = TermRules(variables, problem, Constraints(rising=(0, 1, 2) * rising), ())
    extender = TermExtender(variables.values(problem, np.arange(n)), variables, rules)
    penalty = Penalty(0, ridge)
    children = extender.extend(
        [(parent, output)], np.arange(3), [parent] * in_model, Subset(np.arange(n), g, h), penalty
    )
    (child, _), value = next(iter(children.items()), ((term_of(0), 0), 0.0))
    o = np.maximum(X[:, 2] - 1.5, 0) if parent == PARENT else np.ones(n)
    fitted, derivatives = [o] * in_model, (g[output].astype(float), h[output].astype(float))

    def gain_of(f):
        return reference.newton_gain([*fitted, f], *derivatives, ridge) - reference.newton_gain(
            fitted, *derivatives
        )

    options = [(reference.MEANING[op](o, x, c), x) for op in ops for x in X.T for c in CUTS]
    # The weight of f has the sign of minus its gradient, and must make the score rise with x.
    allowed = [f for f, x in options if not rising or np.cov(f, x)[0, 1] * (f @ g[output]) < 0]
    best = max(map(gain_of, allowed), default=0)
    assert value * penalty.costs((parent == PARENT) + 1) / 2 == pytest.approx(
        best, rel=0.03, abs=1e-3
    )
    found = reference.run(variables.program(child).instructions, X.T, n)
    assert not children or gain_of(found) == pytest.approx(best, rel=0.03, abs=1e-3)


@given(seeds, st.sampled_from([ALL_OPS, (Op.GATE_ABOVE, Op.GATE_BELOW, Op.MUL)]))
def test_a_term_and_its_program_have_one_output_and_length(seed, ops):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 6, (64, 3))
    monomials = [((0, 1), (1, -1)), ((2, -1),), ((0, 1), (1, 1))]
    variables = variables_of(3, ops, [monomial_program(m, ALL_OPS) for m in monomials])
    factors = rng.integers([6, 5, 5], size=(rng.integers(1, 4), 3)).tolist()
    term = term_of(*(k << VARIABLE_SHIFT | kind << KIND_SHIFT | c for k, kind, c in factors))
    values, program = variables.values(problem_of(X), np.arange(64)), variables.program(term)
    np.testing.assert_allclose(
        values[3:], [X[:, 0] / X[:, 1], 1 / X[:, 2], X[:, 0] * X[:, 1]], rtol=1e-6
    )
    expected = reference.run(program.instructions, X.T, 64)
    (outputs,) = variables.outputs(values, [term]).computed()
    np.testing.assert_allclose(outputs, expected, rtol=1e-4, atol=1e-4)
    assert variables.lengths([term]) == [len(program)]


def test_a_heavy_upper_tail_may_be_read_only_through_gates():
    values = np.append(np.arange(100.0), 1e4)
    assert allowed_kinds(values, ALL_OPS) == (True, True, False, True, False)
    assert allowed_kinds(-values, ALL_OPS) == (True, True, True, False, False)
    assert all(allowed_kinds(values[:-1], ALL_OPS)) and all(allowed_kinds(values, (Op.ADD,)))


@pytest.mark.parametrize("seed", range(3))
def test_no_term_grows_with_a_heavy_tail(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.lognormal(0, 1.7, (4000, 3)), rng.normal(size=4000)])
    # A straight line in every column would fit best, so only the guard keeps it out.
    y = rng.random(4000) < expit((X[:, 0] - X[:, 1]) / 20 + X[:, 2] * X[:, 3] / 10)
    (function,) = (
        BoostedGPClassifier(function_set=["add", "mul", "compare", "gate", "hinge"], random_state=0)
        .fit(X, y)
        ._state.model.functions
    )
    on_heavy_columns = {
        op
        for program in function.programs
        for op, _, source, _ in program.instructions
        if source >= N_REGISTERS
        and (f := function.features[source - N_REGISTERS]).column < 3
        # A product of uncentred columns is a variable with a guard of its own.
        and (f.centre or op in WITH_THRESHOLD)
    }
    assert on_heavy_columns and on_heavy_columns <= WITH_THRESHOLD - {Op.RAMP_ABOVE, Op.HINGE_ABOVE}
