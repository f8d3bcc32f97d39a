"""The ranges and directions of powers, against their values."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from skdssgp._formula.graph import Graph
from skdssgp._formula.lowering import lower_term
from skdssgp._formula.monotony import possible_slopes
from skdssgp._model.features import NumericFeature
from skdssgp._model.operators import N_REGISTERS, Instruction, Op
from skdssgp._model.program import Program
from tests import reference
from tests.problems import EXPONENTS

POINTS = np.array([-1e12, -3, -1, -0.2, -2e-9, -1e-10, 0, 1e-10, 2e-9, 0.2, 1, 3, 1e12])


@settings(max_examples=400)
@given(st.sets(st.sampled_from(POINTS), min_size=2, max_size=2), st.sampled_from(EXPONENTS))
def test_a_power_keeps_to_its_range_and_its_directions(ends, exponent):
    low, high = sorted(map(float, ends))
    code = [Instruction(Op.ADD, 0, N_REGISTERS), Instruction(Op.POWER, 0, 0, exponent)]
    node = lower_term(Graph(), Program.of(code), [NumericFeature(0, low, low, high, 0.0, 1.0)])
    x = POINTS[(low <= POINTS) & (high >= POINTS)]
    values, slopes = reference.run(code, [x], len(x)), possible_slopes(node, {0: 1})
    assert node.low <= values.min() and values.max() <= node.high
    assert set(np.sign(np.diff(values))) <= {0, *slopes}
    assert len(slopes) < 2 or low < 1e-9
