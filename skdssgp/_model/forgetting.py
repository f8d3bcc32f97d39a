"""Removing from a fitted state what it knows of the columns that its model does not read."""

from dataclasses import replace
from typing import Any, TypeVar

from .features import CategoryFeature, Feature
from .state import CascadeState, FittedState, LastPopulation, SumState, SymbolicState

State = TypeVar("State", bound=FittedState)


def _read_columns(state: FittedState) -> set[int]:
    """Return the columns of the model, of any other formula on its front, and of any card."""
    front = state.front if isinstance(state, SymbolicState) else ()
    on_front = (f.column for formula in front for f in formula.function.features)
    return {*state.model.listed_columns, *on_front}


def _population(state: CascadeState | SumState, forgotten: set[int]) -> LastPopulation:
    """Return the population without the members that could no longer be printed."""
    place, programs, fitness = state.population
    if not programs:
        return state.population
    features = state.warm_starts[place].features
    lost = {k for k, f in enumerate(features) if f.column in forgotten}
    kept = [k for k, program in enumerate(programs) if lost.isdisjoint(program.inputs)]
    return LastPopulation(
        place if kept else 0, tuple(programs[k] for k in kept), tuple(fitness[k] for k in kept)
    )


def without_unread_cells(state: State) -> State:
    """Return the state without the categories and quantiles of the columns that it does not read.

    A warm start loses nothing, since it learns those anew.
    """
    model = state.model
    read = _read_columns(state)
    # Ordered categories come from the column's type, and not from its cells.
    forgotten = {k for k, c in enumerate(model.columns) if c.categories and not c.order} - read

    def emptied(f: Feature) -> Feature:
        return CategoryFeature(f.column, (), 0.0, 0.0) if f.column in forgotten else f

    columns = tuple(
        replace(column, categories=()) if k in forgotten else column
        for k, column in enumerate(model.columns)
    )
    quantiles = tuple(own if k in read else () for k, own in enumerate(model.quantiles))
    warm_starts = tuple(
        replace(start, features=tuple(map(emptied, start.features))) for start in state.warm_starts
    )
    changes: dict[str, Any] = {
        "model": replace(model, columns=columns, quantiles=quantiles),
        "warm_starts": warm_starts,
    }
    if isinstance(state, CascadeState | SumState):
        changes["population"] = _population(state, forgotten)
    return replace(state, **changes)
