"""Evolving new variables, once no single factor improves the model.

Histograms see one factor at a time. They miss what shows only when several are right at once, such
as the parity of three signs.
"""

from dataclasses import replace

import numpy as np

from ..._evolution.evolver import EvolutionParams, Evolver
from ..._evolution.primitives import PrimitiveSet
from ..._evolution.workspace import Workspace
from ..._glm.solver import StepwiseGLM
from ..._model.operators import WITH_THRESHOLD, Op
from ..._model.program import Program
from ..._training.parallel.stopping import StopToken
from ..._training.preprocessing.problem import Problem
from ..._utils.statistics import chance_gain
from ..params import ROWS_PER_TERM
from ..variables import VariableSet

# Evolution visits these blocks of rows in turn. As many other rows test what it finds.
_N_BLOCKS = 8
_BLOCK_ROWS = 256
# The most programs that become variables.
_N_KEPT = 2
# Fewer visits than the least are not worth setting up.
_MIN_VISITS = 50
_MAX_VISITS = 8000
# Evolution starts where the histograms leave more than this share of the loss.
_UNEXPLAINED = 0.9
# The histograms cannot make these, so evolution is their only source.
_UNSEARCHED = frozenset({Op.MIN, Op.MAX, Op.ABS, Op.POWER})


def n_visits(variables: VariableSet, n_rows: int, unexplained: float) -> int:
    """Return the visits that evolution gets, which may be none.

    It pays where the histograms have found next to nothing, so the number falls to none with what
    they explained. Under a function set that they cannot search, it is the only source of terms.
    """
    most = min(n_rows * len(variables.features) / ROWS_PER_TERM, _MAX_VISITS)
    visits = int(most * (max(unexplained - _UNEXPLAINED, 0) / (1 - _UNEXPLAINED)) ** 2)
    if not variables.may_follow.all() or _UNSEARCHED.intersection(variables.ops):
        visits = max(visits, _MIN_VISITS * _N_BLOCKS)
    return visits if min(visits, n_rows // 2) >= _MIN_VISITS else 0


def _opcodes(ops: tuple[Op, ...]) -> tuple[Op, ...]:
    """Return the opcodes to draw from: mostly products, and no thresholds if there are others."""
    smooth = tuple(op for op in ops if op not in WITH_THRESHOLD and op not in (Op.LOG, Op.SQRT))
    return (*smooth, *[Op.MUL] * len(smooth)) if Op.MUL in smooth else ops


def evolve_programs(
    glm: StepwiseGLM,
    problem: Problem,
    variables: VariableSet,
    population_size: int,
    visits: int,
    rng: np.random.Generator,
    stop: StopToken,
) -> tuple[list[Program], int]:
    """Return programs that explain a model's residuals, and the rows evaluated to find them.

    The residuals are those that its terms could not explain even without a ridge, or evolution
    would find those terms again. With several outputs, one with much left is drawn.
    """
    rows = glm.rows
    noise = np.square(glm.derivatives()[0]).sum(axis=1)
    residuals = glm.residuals(int((noise * rng.exponential(size=len(noise))).argmax()))
    searched = variables.features
    settings = EvolutionParams.for_terms(variables.ops, "gain", population_size)
    # Where nothing short of the whole program gains, mutation must keep the population searching.
    settings = replace(settings, p_mutation=1.0, length_penalty=0.1)
    order = rng.permutation(np.flatnonzero(rows.weights))
    used, fresh = np.array_split(order[: 2 * _N_BLOCKS * _BLOCK_ROWS], 2)
    n_blocks = max(len(used) // _BLOCK_ROWS, 1)
    blocks = used[: len(used) // n_blocks * n_blocks].reshape(n_blocks, -1)
    cuts = [variable.cuts for variable in variables.variables[: len(searched)]]
    workspace = Workspace(replace(problem, features=tuple(problem.features[k] for k in searched)))
    primitives = PrimitiveSet(_opcodes(variables.ops), len(searched), cuts)
    evolver = Evolver(settings, primitives, workspace, rng)
    evolver.populate()
    evolver.maximise_gain(rows.indices[blocks], residuals[blocks].astype(float), visits, stop)

    workspace.load(0, [len(fresh)], rows.indices[fresh], residuals[fresh], residuals[fresh])
    code = evolver.population.code[: evolver.size]
    starts = evolver.population.starts[: evolver.size]
    g = residuals[fresh] - residuals[fresh].mean(dtype=float)
    with np.errstate(all="ignore"):
        outputs = workspace.outputs(code, starts, len(fresh)).astype(float)
        outputs -= outputs.mean(axis=1, keepdims=True)
        statistics = np.nan_to_num((outputs @ g) ** 2 / (outputs**2 @ g**2), posinf=0)
    values = statistics / (1 + settings.length_penalty * (code.shape[1] - starts))
    # These rows are new to the programs, and yet twice what luck could give is asked.
    least = 2 * chance_gain(len(statistics))
    best = [m for m in np.argsort(-values).tolist() if statistics[m] > least]
    programs = (evolver.program(m).rounded().renumbered(dict(enumerate(searched))) for m in best)
    return list(dict.fromkeys(programs))[:_N_KEPT], evolver.row_evaluations
