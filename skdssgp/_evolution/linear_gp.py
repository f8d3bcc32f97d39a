"""The settings of the evolver that users may tune."""

from dataclasses import replace
from typing import Any

from sklearn.base import BaseEstimator

from .._model.operators import N_REGISTERS
from .._model.program import MAX_LENGTH
from .._utils.validation import check_integer, check_number
from .evolver import EvolutionParams


class LinearGP(BaseEstimator):
    """The size of the programs that evolve, and the rates of crossover and mutation.

    Pass it as an estimator's ``evolver``, and tune it as ``evolver__n_registers`` and so on. A
    parameter that is None keeps the estimator's default, which :ref:`evolver_defaults` lists. Under
    the log loss a program is one short term of an additive model. Under the other fitnesses it is
    the whole model, and the defaults are those of the original paper.

    Parameters
    ----------
    n_registers : int, default=None
        The variables in which a program keeps its intermediate results, from 1 to 8.
    page_size : int, default=None
        Instructions in a page, which is the longest piece that crossover exchanges.
    max_pages : int, default=None
        The most pages in a program. Together they may hold up to 256 instructions.
    p_crossover : float, default=None
        The chance that the two children of a tournament exchange a page.
    p_mutation : float, default=None
        The chance that a child has an instruction replaced by a random one.
    p_swap : float, default=None
        The chance that two instructions of a child change places.

    Examples
    --------
    >>> from skdssgp import DSSGPClassifier, LinearGP
    >>> model = DSSGPClassifier(evolver=LinearGP(max_pages=3))
    >>> model.set_params(evolver__p_mutation=1.0).evolver
    LinearGP(max_pages=3, p_mutation=1.0)
    """

    def __init__(
        self,
        *,
        n_registers: int | None = None,
        page_size: int | None = None,
        max_pages: int | None = None,
        p_crossover: float | None = None,
        p_mutation: float | None = None,
        p_swap: float | None = None,
    ) -> None:
        self.n_registers = n_registers
        self.page_size = page_size
        self.max_pages = max_pages
        self.p_crossover = p_crossover
        self.p_mutation = p_mutation
        self.p_swap = p_swap


def configured_evolution(evolver: Any, defaults: EvolutionParams) -> EvolutionParams:
    """Return the ``defaults``, with the checked values of the parameter ``evolver``."""
    if evolver is None:
        return defaults
    if not isinstance(evolver, LinearGP):
        raise ValueError(f"evolver must be None or an instance of LinearGP; got {evolver!r}.")
    params = defaults
    for name in LinearGP().get_params():
        value = getattr(evolver, name)
        if value is not None:
            params = replace(params, **{name: value})
    check_integer("n_registers", params.n_registers, 1, N_REGISTERS)
    for name in "page_size", "max_pages":
        check_integer(name, getattr(params, name), 1, MAX_LENGTH)
    for name in "p_crossover", "p_mutation", "p_swap":
        check_number(name, getattr(params, name), 0, 1)
    if params.max_length > MAX_LENGTH:
        raise ValueError(
            f"A program has at most {MAX_LENGTH} instructions, but max_pages={params.max_pages} "
            f"of page_size={params.page_size} make {params.max_length}."
        )
    return params
