"""Programs in the columns' own units."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from skdssgp._model.features import NumericFeature
from skdssgp._model.operators import N_REGISTERS, Instruction, Op
from skdssgp._model.program import Program
from skdssgp._model.units import unscaled_program
from tests import reference
from tests.problems import seeds

FEATURES = [
    NumericFeature(0, 40.0, 0.0, 90.0, 40.0, 20.0),
    NumericFeature(1, 40.0, 0.0, 90.0, 0.0, 100.0),
    NumericFeature(2, 40.0, 1.0, 90.0, 0.0, 1000.0),
]


def output(program, features, X):
    inputs = [(X[f.column].clip(f.low, f.high) - f.centre) / f.scale for f in features]
    return reference.run(program.instructions, inputs, X.shape[1])


@settings(max_examples=400)
@given(seeds, st.integers(1, 4))
def test_the_output_changes_only_by_its_unit(seed, length):
    rng = np.random.default_rng(seed)
    X, sources = (
        rng.choice([0.0, 3, 17, 40, 61, 90], (3, 50)),
        [1, *range(N_REGISTERS, N_REGISTERS + 3)],
    )
    code = [
        Instruction(
            Op(rng.integers(len(Op))), int(rng.random() < 0.3), int(rng.choice(sources)), 0.0123
        )
        for _ in range(length)
    ]
    program, places = (
        Program.of(
            [
                Instruction(Op.ADD, 1, rng.choice(sources[1:])),
                Instruction(Op.LOAD, 0, 0, 1.0),
                *code,
            ]
        ),
        {},
    )
    own, unit = unscaled_program(program, FEATURES, places)
    np.testing.assert_allclose(
        unit * output(own, places, X), output(program, FEATURES, X), 1e-9, 1e-12
    )


def test_a_hinge_has_its_threshold_in_the_columns_units():
    hinge, places = Program.of([Instruction(Op.RAMP_ABOVE, 0, N_REGISTERS, 0.35)]), {}
    own, unit = unscaled_program(hinge, FEATURES, places)
    assert (own.instructions[0].constant, unit) == (47, 0.05)
    assert list(places) == [NumericFeature(0, 40.0, 0.0, 90.0, 0.0, 1.0)]
