"""Removing from a fitted state what it knows of the columns that its model does not read."""

from dataclasses import replace
from typing import Any, TypeVar

from .features import CategoryFeature, Feature
from .state import CascadeState, FittedState, LastPopulation, SumState, SymbolicState

State = TypeVar("State", bound=FittedState)


def _read_columns(state: FittedState) -> set[int]:
    """Return the columns of the model, of any other formula on its front, and of any card."""
    front = state.front if isinstance(state, SymbolicState) else ()
    on_front = (feature.column for formula in front for feature in formula.function.features)
    return {*state.model.listed_columns, *on_front}


def _population(state: CascadeState | SumState, forgotten: set[int]) -> LastPopulation:
    """Return the population without the members that could no longer be printed."""
    place, programs, fitness = state.population
    if not programs:
        return state.population
    features = state.warm_starts[place].features
    lost = {k for k, feature in enumerate(features) if feature.column in forgotten}
    kept = [k for k, program in enumerate(programs) if lost.isdisjoint(program.inputs)]
    return LastPopulation(
        place=place if kept else 0,
        programs=tuple(programs[k] for k in kept),
        fitness=tuple(fitness[k] for k in kept),
    )


def without_unread_cells(state: State) -> State:
    """Return the state without the categories and quantiles of the columns that it does not read.

    A warm start loses nothing, since it learns those anew.
    """
    model = state.model
    read = _read_columns(state)
    # Ordered categories come from the column's type, and not from its cells.
    forgotten = {
        k for k, column in enumerate(model.columns) if column.categories and not column.order
    } - read

    def emptied(feature: Feature) -> Feature:
        if feature.column in forgotten:
            return CategoryFeature(feature.column, values=(), missing=0.0, unseen=0.0)
        return feature

    columns = tuple(
        replace(column, categories=()) if k in forgotten else column
        for k, column in enumerate(model.columns)
    )
    quantiles = tuple(cells if k in read else () for k, cells in enumerate(model.quantiles))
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
