"""Drawing rows by their difficulty."""

import numpy as np
import pytest

from skdssgp._losses.log_loss import LogLoss
from skdssgp._model.operators import N_REGISTERS, Instruction, Op
from skdssgp._model.program import Program
from skdssgp._training.sums import WeightedSum, scores_of_each
from skdssgp._training.working_set import WorkingSets
from tests.problems import problem_of

LINE = Program.of([Instruction(Op.ADD, 0, N_REGISTERS)])


def line(slope):
    return WeightedSum((LINE,), np.array([[0.0, slope]]))


@pytest.fixture
def problem():
    """Rows that are easy for a steep line, but for the first 20."""
    X = np.random.default_rng(0).normal(size=(50_000, 1))
    X[:20] = 2
    return problem_of(X, (X[:, 0] > 0) & (np.arange(50_000) >= 20))


def test_the_weights_make_hard_rows_stand_for_the_table(problem):
    rows = WorkingSets(problem, LogLoss(), 5000, np.random.default_rng(0)).draw(line(10))
    X, y = problem.table.matrix[:, 0], problem.y
    assert np.mean(np.abs(X[rows.indices]) < 0.2) > 1.5 * np.mean(np.abs(X) < 0.2)
    assert rows.total_weight == pytest.approx(50_000, rel=0.03)
    expected = (np.logaddexp(0, 10 * X) - 10 * X * y).sum()
    (scores,) = scores_of_each([line(10)], problem, rows)
    assert rows.total(rows.losses(scores)) == pytest.approx(expected, rel=0.05)


def test_rows_that_were_hard_once_stay_in(problem):
    working_sets = WorkingSets(problem, LogLoss(), 10_000, np.random.default_rng(0))
    working_sets.draw(line(30))
    gate = Program.of(
        [
            Instruction(Op.ABOVE, 0, N_REGISTERS, 1.9999),
            Instruction(Op.GATE_BELOW, 0, N_REGISTERS, 2.0),
        ]
    )
    rows = working_sets.draw(WeightedSum((LINE, gate), np.array([[0.0, 30, -100]])))
    assert np.count_nonzero(rows.indices < 20) == 20
