"""The state that a fit leaves in an estimator, with one class for each trainer."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from numpy.typing import NDArray

from .._utils.typing import Indices, Records
from .bands import ScoreBands
from .features import Feature
from .model import DecisionFunction, Model, Stage
from .program import Program


@dataclass(frozen=True)
class WarmStartState:
    """The features and programs of one class's decision function, for a warm start to resume.

    A sum of terms has one, for class 0.
    """

    class_index: int
    features: tuple[Feature, ...]
    programs: tuple[Program, ...]


@dataclass(frozen=True)
class ChainState(WarmStartState):
    """The warm-start state of a cascade, whose ``programs`` are its layers.

    ``survivors`` are the best programs of the last layer's run. ``best_layer`` has the least
    squared error, which is ``loss``.
    """

    survivors: tuple[Program, ...]
    best_layer: int
    loss: float

    def with_features(self, features: tuple[Feature, ...]) -> Self:
        """Return the same programs on updated features, of which any new ones come last."""
        n_old = len(self.features)
        n_added = len(features) - n_old
        return replace(
            self,
            features=features,
            programs=tuple(program.shifted(n_old, n_added) for program in self.programs),
            survivors=tuple(program.shifted(n_old, n_added) for program in self.survivors),
        )


class LastPopulation(NamedTuple):
    """The best run's last population: its ``programs``, and the ``fitness`` of each, as a loss.

    They read the features of the warm start at ``place``, and past those the outputs of its layers.
    """

    place: int
    programs: tuple[Program, ...]
    fitness: tuple[float, ...]


NO_POPULATION = LastPopulation(0, (), ())


class FitRecords(NamedTuple):
    """The attributes ``runs_``, ``history_`` and ``hardness_``."""

    runs: Records
    history: Records
    hardness: Records


@dataclass(frozen=True, eq=False)
class FittedState:
    """What every trainer returns. ``n_fits`` counts warm starts too, so that each has new seeds.

    ``n_rows`` is the number of rows that it learnt from, if that is more than the trainer was
    handed. ``provenance`` has the number of training rows and the versions of the libraries, as
    text.
    """

    model: Model
    classes: NDArray[Any]
    n_fits: int
    records: FitRecords
    importances: tuple[float, ...]
    warm_starts: tuple[WarmStartState, ...]
    n_rows: int | None = field(default=None, kw_only=True)
    provenance: Mapping[str, str] = field(default_factory=dict, kw_only=True)

    def renumbered(self, numbers: Indices) -> Self:
        """Return the state of a fit on rows that have these numbers in the user's table."""
        hardness = {**self.records.hardness, "row": numbers[self.records.hardness["row"]]}
        return replace(self, records=self.records._replace(hardness=hardness))


@dataclass(frozen=True, eq=False)
class CascadeState(FittedState):
    """The fitted state of whole programs, as the paper evolves them. One is a cascade of one layer.

    Its warm starts are `ChainState`.
    """

    population: LastPopulation = NO_POPULATION


@dataclass(frozen=True, eq=False)
class SumState(FittedState):
    """The fitted state of a weighted sum, with the ``stages`` of its pruning path, smallest first.

    ``found`` is the range of the terms that the search found. Before those come the user's, and
    after them those of the refinement.
    """

    stages: tuple[Stage, ...]
    found: range = range(0)
    population: LastPopulation = NO_POPULATION

    def truncated(self, n_stages: int) -> Self:
        """Return the state whose model is the last of the first ``n_stages`` stages."""
        stages = self.stages[:n_stages]
        model = stages[-1].apply_to(self.model)
        found = range(self.found.start, min(self.found.stop, model.n_terms))
        warm_starts = tuple(
            replace(start, programs=start.programs[: len(found)]) for start in self.warm_starts
        )
        return replace(
            self,
            model=model,
            importances=stages[-1].importances,
            warm_starts=self.warm_starts if found == self.found else warm_starts,
            stages=stages,
            found=found,
        )


@dataclass(frozen=True, eq=False)
class CardState(FittedState):
    """The fitted state of a scorecard, with each bin's training weight and that of its events."""

    counts: tuple[float, ...]
    events: tuple[float, ...]


class Constant(NamedTuple):
    """A fitted number of a formula, for all rows or for one ``category``.

    After the codes of a column's categories come one for missing cells, and one for all others.
    """

    name: str
    category: int | None
    value: float
    standard_error: float


class Description(NamedTuple):
    """A formula's ``text``, and its ``form``, in which the ``constants`` stand by their names.

    They may differ ``by`` the categories of a column.
    """

    text: str
    form: str
    by: int | None
    constants: tuple[Constant, ...]


class FrontFormula(NamedTuple):
    """One of the formulas of different sizes that a fit found, with its ``loss`` on new rows.

    One that is older than format 8 has no ``description``.
    """

    function: DecisionFunction
    loss: float
    importances: tuple[float, ...]
    bands: ScoreBands | None = None
    description: Description | None = None


@dataclass(frozen=True, eq=False)
class SymbolicState(FittedState):
    """The fitted state of one formula, which is on a ``front`` from the shortest up."""

    front: tuple[FrontFormula, ...]

    @property
    def chosen(self) -> int:
        """The index of the model on the front."""
        function = self.model.functions[0]
        return max(k for k, formula in enumerate(self.front) if formula.function == function)

    def truncated(self, n_formulas: int) -> Self:
        """Return the state whose model is the last of the first ``n_formulas`` on the front."""
        front = self.front[:n_formulas]
        model = replace(self.model, functions=(front[-1].function,), bands=front[-1].bands)
        return replace(self, model=model, importances=front[-1].importances, front=front)
