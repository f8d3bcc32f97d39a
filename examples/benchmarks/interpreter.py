"""The search interpreter against pyoperon's and gplearn's, on the same arithmetic programs.

This script alone reaches into the package's private modules.
"""

import numba
import numpy as np
import pyoperon
from common import command_line, run_parts, seconds
from gplearn._program import _Program
from gplearn.functions import _function_map

from skdssgp._data import Table
from skdssgp._evolution.workspace import Workspace, stack
from skdssgp._kernels.interpreter import run_programs
from skdssgp._kernels.lanes import WIDTH, load, store
from skdssgp._model.features import Column, Naming, NumericFeature
from skdssgp._model.operators import LIMIT, N_REGISTERS, Instruction, Op
from skdssgp._model.program import Program
from skdssgp._training.preprocessing.problem import Problem
from skdssgp._utils.memory import aligned_zeros

N_INPUTS, N_PROGRAMS, N_OPERATORS = 16, 100, 32
SIGNS = {Op.ADD: "+", Op.SUB: "-", Op.MUL: "*", Op.DIV: "/"}


def random_program(rng):
    """Two chains of operators and one that joins them: as instructions, infix and prefix."""
    code, infix, prefix = [], [], []
    for register, length in enumerate((N_OPERATORS // 2, N_OPERATORS // 2 - 1)):
        first, *inputs = rng.integers(N_INPUTS, size=length + 1).tolist()
        code.append(Instruction(Op.ADD, register, N_REGISTERS + first))
        text, tree = f"X{first + 1}", [first]
        for k in inputs:
            op = Op(rng.choice(list(SIGNS)))
            code.append(Instruction(op, register, N_REGISTERS + k))
            text, tree = (
                f"({text} {SIGNS[op]} X{k + 1})",
                [_function_map[op.name.lower()], *tree, k],
            )
        infix.append(text)
        prefix += tree
    program = Program.of([*code, Instruction(Op.MUL, 0, 1)])
    return program, " * ".join(infix), [_function_map["mul"], *prefix]


def evaluators(X, programs):
    """For each package, a function that gives every program's output on every row."""
    features = tuple(NumericFeature(k, 0, -LIMIT, LIMIT, 0, 1) for k in range(N_INPUTS))
    table = Table(X, (Column("x"),) * N_INPUTS, Naming.NONE)
    space = Workspace(Problem(table, features, features, X[:, 0] > 0, X[:, 0] > 0, None))
    space.load(0, [len(X)], np.arange(len(X)), np.ones(len(X)), np.ones(len(X)))
    code, starts = stack([program for program, _, _ in programs])
    outputs = aligned_zeros(len(programs) * len(X), np.float32).reshape(len(programs), -1)

    by_column = np.asfortranarray(X)
    dataset, rows, dispatch = (
        pyoperon.Dataset(by_column),
        pyoperon.Range(0, len(X)),
        pyoperon.DispatchTable(),
    )
    hashes = {variable.Name: variable.Hash for variable in dataset.Variables}
    trees = [pyoperon.InfixParser.Parse(infix, hashes) for _, infix, _ in programs]
    unused = dict.fromkeys(("function_set", "arities", "init_method", "const_range", "metric"))
    unused |= dict.fromkeys(("p_point_replace", "parsimony_coefficient", "random_state"))
    theirs = [
        _Program(init_depth=(1, 1), n_features=N_INPUTS, program=p, **unused)
        for _, _, p in programs
    ]
    return {
        "skdssgp": lambda: (
            run_programs(space.memory, space.stride, code, starts, outputs) or outputs
        ),
        "pyoperon": lambda: [pyoperon.Evaluate(dispatch, tree, dataset, rows) for tree in trees],
        "gplearn": lambda: [program.execute(by_column) for program in theirs],
    }


@numba.njit
def two_loads_and_a_store(memory, places):
    """What an instruction must move, with no decoding and no result to wait for."""
    for _ in range(1000):
        for at in places:
            store(memory, at, load(memory, at + 1024) + load(memory, at + 2048))


def interpreter(arguments):
    rng, rows = np.random.default_rng(0), []
    programs = [random_program(rng) for _ in range(N_PROGRAMS)]
    memory, places = aligned_zeros(4096, np.float32), np.arange(16) * WIDTH
    for n_rows, repeats in (64, 200), (1024, 100), (102_400, 7):
        runners = evaluators(rng.uniform(0.5, 2, (n_rows, N_INPUTS)).astype(np.float32), programs)
        for run in runners.values():
            assert np.isclose(run(), runners["skdssgp"](), rtol=1e-2, atol=1e-3).mean() > 0.98
        runners["limit"] = lambda: two_loads_and_a_store(memory, places)
        times = np.median(
            [[seconds(run) for run in runners.values()] for _ in range(repeats)], axis=0
        )
        ours, operon, gplearn = N_PROGRAMS * N_OPERATORS * n_rows / times[:3] / 1e9
        limit = 1000 * len(places) * WIDTH / times[3] / 1e9
        rows.append(
            [
                n_rows,
                f"{ours:.1f}",
                f"{ours / operon:.0f}",
                f"{ours / gplearn:.0f}",
                f"{ours / limit:.0%}",
            ]
        )
    return [
        "Rows",
        "Billion operations a second",
        "Times pyoperon",
        "Times gplearn",
        "Share of the limit",
    ], rows


if __name__ == "__main__":
    run_parts(command_line(__doc__, data=False), [interpreter])
