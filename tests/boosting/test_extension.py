"""Extending programs from histograms, against trying every extension."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from skdssgp import BoostedGPClassifier
from skdssgp._boosting.extension import ROOT, TermExtender
from skdssgp._boosting.params import CandidateParams
from skdssgp._boosting.working_set import WorkingSet
from skdssgp._evolution.primitives import PrimitiveSet
from skdssgp._losses.log_loss import LogLoss
from skdssgp._model.features import NumericFeature
from skdssgp._model.operators import N_REGISTERS, WITH_THRESHOLD, Instruction, Op
from skdssgp._model.program import Program
from tests import reference
from tests.problems import problem_of, seeds

FAMILIES = {
    "gate": ((Op.GATE_ABOVE, Op.GATE_BELOW), (Op.ABOVE, Op.BELOW)),
    "hinge": ((Op.HINGE_ABOVE, Op.HINGE_BELOW), (Op.RAMP_ABOVE, Op.RAMP_BELOW)),
    "product": ((Op.MUL,), (Op.ADD,)),
}
PARENT = Program.of([Instruction(Op.RAMP_ABOVE, 0, N_REGISTERS + 2, 1.5)])


def extender_of(X, ops, low, high):
    features = tuple(NumericFeature(k, 0.0, low, high, 0.0, 1.0) for k in range(X.shape[1]))
    problem = replace(problem_of(X), features=features, model_features=features)
    rows = WorkingSet(problem, LogLoss(), np.arange(len(X)), np.ones(len(X)))
    return TermExtender(rows, PrimitiveSet(ops, problem, 0, np.random.default_rng(0), True), ops)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("parent", "in_model"), [(ROOT, False), (PARENT, False), (PARENT, True)])
@given(seeds, st.sampled_from([0.0, 5.0]))
def test_the_extension_found_has_the_greatest_gain(family, parent, in_model, seed, ridge):
    rng, (factors, first_forms) = np.random.default_rng(seed), FAMILIES[family]
    X, (g, h) = rng.integers(1, 7, (128, 3)) * 1.0, reference.centred_derivatives(rng, 128)
    extender, params = extender_of(X, factors + first_forms, 1, 6), CandidateParams(n_new_inputs=1)
    children = extender.extend([parent], [in_model], np.arange(128), g, h, ridge, params)
    ((child, gain),) = children.items()
    output = reference.run(parent.instructions, X.T, 128) if len(parent) else np.ones(128)
    fitted = [output] * in_model

    def gain_of(f):
        return reference.newton_gain([*fitted, f], g, h, ridge) - reference.newton_gain(
            fitted, g, h
        )

    cuts = np.arange(1, 6) + 0.5
    best = max(
        gain_of(reference.MEANING[op](output, x, c)) for op in factors for x in X.T for c in cuts
    )
    assert gain / 2 == pytest.approx(best, rel=5e-3, abs=1e-4)
    assert gain_of(reference.run(child.instructions, X.T, 128)) == pytest.approx(
        best, rel=5e-3, abs=1e-4
    )


@pytest.mark.parametrize(
    ("op", "allowed"),
    [(Op.ADD, False), (Op.RAMP_ABOVE, False), (Op.RAMP_BELOW, True), (Op.ABOVE, True)],
)
def test_a_heavy_upper_tail_may_be_read_only_through_gates(op, allowed):
    extender = extender_of(np.arange(64.0)[:, None], tuple(Op)[1:], -2, 1000)
    assert (
        extender.avoids_heavy_tails(Program.of([Instruction(op, 0, N_REGISTERS, 1.0)])) == allowed
    )


@pytest.mark.parametrize("seed", range(3))
def test_no_term_grows_with_a_heavy_tail(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.lognormal(0, 1.7, (4000, 3)), rng.normal(size=4000)])
    # A straight line in every column would fit best, so only the guard keeps it out.
    y = rng.random(4000) < expit((X[:, 0] - X[:, 1]) / 20 + X[:, 2] * X[:, 3] / 10)
    (function,) = BoostedGPClassifier(random_state=0).fit(X, y)._state.model.functions
    on_heavy_columns = {
        op
        for program in function.programs
        for op, _, source, _ in program.instructions
        if source >= N_REGISTERS and function.features[source - N_REGISTERS].column < 3
    }
    assert on_heavy_columns and on_heavy_columns <= WITH_THRESHOLD - {Op.RAMP_ABOVE, Op.HINGE_ABOVE}
