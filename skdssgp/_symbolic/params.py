"""The settings of the search for a formula."""

from dataclasses import dataclass

from .._evolution.evolver import EvolutionParams
from .._model.operators import Op
from ..subsets import SubsetStrategy
from .formulas.vocabulary import Vocabulary


def default_evolution(ops: tuple[Op, ...], size: int) -> EvolutionParams:
    """Return the evolver's settings for formulas, in which whatever is added has a coefficient."""
    if {Op.ADD, Op.SUB, Op.ADD_SCALED}.intersection(ops):
        ops = tuple(dict.fromkeys((*ops, Op.ADD, Op.ADD_SCALED)))
    return EvolutionParams(
        ops,
        size=size,
        n_registers=4,
        page_size=4,
        max_pages=6,
        p_crossover=0.5,
        p_mutation=0.9,
        p_swap=0.3,
        p_register=0.35,
    )


@dataclass(frozen=True)
class SymbolicParams:
    """The checked parameters of `DSSGPRegressor`. Without ``evolution``, nothing evolves."""

    vocabulary: Vocabulary
    max_instructions: int
    max_rounds: int
    evolution: EvolutionParams | None
    strategy: SubsetStrategy
    n_runs: int
    loss: str
