"""Programs and the operator table."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skdssgp._model.operators import N_REGISTERS, WITH_CONSTANT, WITHOUT_OPERAND, Instruction, Op
from skdssgp._model.program import Program
from tests import reference
from tests.problems import seeds


@given(seeds, st.integers(0, 30))
def test_dropping_introns_keeps_the_output(seed, length):
    rng = np.random.default_rng(seed)
    X, instructions = rng.normal(size=(3, 20)), reference.random_instructions(rng, length, 3)
    program = Program.of(instructions)
    np.testing.assert_array_equal(
        reference.run(program.instructions, X, 20), reference.run(instructions, X, 20)
    )


def test_an_overwritten_instruction_is_an_intron():
    load = Instruction(Op.LOAD, 0, 0, 2.0)
    dead = [Instruction(Op.ADD, 0, N_REGISTERS), Instruction(Op.ADD, 1, N_REGISTERS)]
    assert Program.of([*dead, load]).instructions == (load,)


@pytest.mark.parametrize("op", Op)
def test_the_table_says_what_an_operator_reads(op):
    r, v, meaning = np.full(2, 3.0), np.array([-2.0, 5.0]), reference.MEANING[op]
    assert (op in WITH_CONSTANT) == (meaning(r, v, 0.0) != meaning(r, v, 7.0)).any()
    assert (op in WITHOUT_OPERAND) == (meaning(r, v, 1.0) == meaning(r, v[::-1], 1.0)).all()
