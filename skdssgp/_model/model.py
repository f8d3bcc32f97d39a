"""The model: all that prediction, export and saving need."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, NamedTuple, Self

import numpy as np

from .._utils.typing import Floats
from .bands import ScoreBands
from .card import Card
from .constraints import UNCONSTRAINED, Constraints
from .features import Column, Feature, Naming
from .program import Program
from .units import renumber_inputs

# Closer knots could make a slope overflow.
LEAST_KNOT_GAP = 1e-100
# Under the log link a score is clipped here, so that its exponential is finite and not zero.
MAX_LOG = 700.0


@dataclass(frozen=True)
class Calibration:
    """A strictly increasing map: straight lines through two or more (knot, score) points.

    At a distance ``d`` past either end the score moves on by ``d / (d + width)``, where ``width``
    is the span of the knots. Raw outputs are heavy-tailed, so the tails must stay bounded.
    """

    knots: tuple[float, ...]
    scores: tuple[float, ...]

    def __call__(self, raw: Floats) -> Floats:
        first, last = self.knots[0], self.knots[-1]
        beyond = raw - np.clip(raw, first, last)
        return np.interp(raw, self.knots, self.scores) + beyond / (np.abs(beyond) + (last - first))


class TermSummary(NamedTuple):
    """A term's size, its ``support``, and its standard deviation and mean on the training rows.

    The support is the number of rows on which it is not zero. A model that is older than format 7
    has no ``mean``. Some terms that a search has chosen have a ``fingerprint``, by which its
    training rows can be recognised.
    """

    n_instructions: int
    support: int
    spread: float
    mean: float | None = None
    fingerprint: tuple[int, ...] = ()


@dataclass(frozen=True)
class DecisionFunction:
    """One class's score: ``calibration(intercept + sum of weight * program output)``.

    The sum is taken in order. Input ``k`` of a program is ``features[k]``; past the features come
    the squashed outputs of the earlier programs, which is how a cascade is held. Programs that only
    feed others have weight zero. With ``vote``, each output is squashed before it is weighted.

    A sum of terms has ``summaries``, one for each program, unless it is older than format 4.
    """

    features: tuple[Feature, ...]
    programs: tuple[Program, ...]
    weights: tuple[float, ...]
    intercept: float = 0.0
    vote: bool = False
    calibration: Calibration | None = None
    summaries: tuple[TermSummary, ...] = ()

    @classmethod
    def of_terms(cls, features: tuple[Feature, ...], programs: Sequence[Program]) -> Self:
        """Return the plain sum of some programs, on only the features that they read."""
        return cls(features, tuple(programs), (1.0,) * len(programs)).pruned()

    @property
    def sizes(self) -> list[int]:
        """The size of each program, as a number of instructions."""
        return [term.n_instructions for term in self.summaries] or list(map(len, self.programs))

    @property
    def n_instructions(self) -> int:
        return sum(self.sizes)

    def columns_of(self, program: Program) -> set[int]:
        """Return the columns that a program reads directly."""
        return {self.features[k].column for k in program.inputs if k < len(self.features)}

    def pruned(self) -> Self:
        """Return the same function without the programs and features that it does not depend on."""
        # Features and programs are numbered together, as inputs are, with the features first.
        n_features = len(self.features)
        needed = {n_features + p for p, weight in enumerate(self.weights) if weight}
        for p in reversed(range(len(self.programs))):
            if n_features + p in needed:
                needed |= self.programs[p].inputs
        new_number = {old: new for new, old in enumerate(sorted(needed))}
        kept = [k - n_features for k in new_number if k >= n_features]
        return replace(
            self,
            features=tuple(self.features[k] for k in new_number if k < n_features),
            programs=tuple(self.programs[p].renumbered(new_number) for p in kept),
            weights=tuple(self.weights[p] for p in kept),
        )


class Link(Enum):
    """How a model's scores become probabilities, or the predictions of a regressor."""

    LOGIT = "logit"
    SOFTMAX = "softmax"
    IDENTITY = "identity"
    LOG = "log"

    @property
    def is_regression(self) -> bool:
        return self in (Link.IDENTITY, Link.LOG)

    @classmethod
    def for_classes(cls, n_classes: int) -> "Link":
        """Return the link of a classifier with this many classes."""
        return cls.LOGIT if n_classes == 2 else cls.SOFTMAX


def scored_classes(n_classes: int) -> range:
    """Return the index of the class that each decision function scores; 0 in a regressor."""
    return range(1, 2) if n_classes == 2 else range(max(n_classes, 1))


def checked_event(event: int | None, classes: Sequence[Any], purpose: str) -> int:
    """Return the `Model.event` of two classes, or raise if it is in doubt."""
    if event is None:
        raise ValueError(
            f"{purpose} depends on which class is the event, and {classes[1]!r}, which comes last, "
            f"is the commoner one. Fit with pos_label={classes[0]!r} or pos_label={classes[1]!r}."
        )
    return event


@dataclass(frozen=True)
class Model:
    """The input columns, the decision functions on them, and the link to predictions.

    Under the logit link one function scores the second of the ``classes``, which is predicted
    where the score is above zero. Under softmax each class has a function, and the first of the
    highest scores wins. A regressor has one function and no classes.

    If they are ``shared``, all functions have the same features and programs.

    If it ``is_sum_of_terms``, every program reads only features, and the score is their plain
    weighted sum.

    ``quantiles`` has, for each column that the model reads, cells that are distributed as in
    training, with None for a missing one. ``bands`` has the distribution of the training scores.
    Old models lack both.

    Only a model that is being exported has a ``threshold`` other than zero, or ``imputed`` columns,
    whose quantiles have a pipeline's fill in place of missing cells.

    If it ``has_offset``, that is its first program, and no cell of the ``required_columns`` may be
    missing or infinite. Under the log link, a prediction takes the score as at most ``max_score``
    plus any offset.

    A scorecard has a ``card``, with its bins and points. Its one function, a sum of terms, gives
    the very same score.

    ``event`` is the index of the class that reasons, points and reports are about. None stands for
    the predicted one of several classes, and with two for labels that leave it in doubt.
    """

    columns: tuple[Column, ...]
    naming: Naming
    functions: tuple[DecisionFunction, ...]
    link: Link
    classes: tuple[Any, ...]
    shared: bool = False
    is_sum_of_terms: bool = False
    constraints: Constraints = UNCONSTRAINED
    quantiles: tuple[tuple[float | None, ...], ...] = ()
    threshold: float = 0.0
    imputed: tuple[tuple[int, float], ...] = ()
    has_offset: bool = False
    required_columns: tuple[int, ...] = ()
    max_score: float = MAX_LOG
    card: Card | None = None
    event: int | None = None
    bands: ScoreBands | None = None

    @property
    def n_instructions(self) -> int:
        return sum(function.n_instructions for function in self.distinct_functions)

    @property
    def is_capped(self) -> bool:
        return self.max_score < MAX_LOG

    @property
    def n_terms(self) -> int:
        return sum(len(function.programs) for function in self.distinct_functions)

    @property
    def distinct_functions(self) -> tuple[DecisionFunction, ...]:
        """The functions that have programs of their own: all, or the first if they are shared."""
        return self.functions[:1] if self.shared else self.functions

    @property
    def used_columns(self) -> list[int]:
        """The indices of the columns that the model reads."""
        return sorted(
            {feature.column for function in self.functions for feature in function.features}
        )

    @property
    def listed_columns(self) -> list[int]:
        """The `used_columns`, and any on a card whose bins all have the same points."""
        characteristics = self.card.characteristics if self.card else ()
        return sorted({*self.used_columns, *(bins.column for bins, _ in characteristics)})

    @property
    def class_indices(self) -> range:
        """The index of the class that each function scores."""
        return scored_classes(len(self.classes))

    def for_event(self, purpose: str) -> Self:
        """Return the model with its event as the second class. An error names the ``purpose``."""
        if self.link is not Link.LOGIT:
            return self
        event = checked_event(self.event, self.classes, purpose)
        return self if event == 1 else self.mirrored()

    def mirrored(self) -> Self:
        """Return the same sum with its two classes swapped, and so with its score negated."""
        (function,) = self.functions
        weights = tuple(-weight for weight in function.weights)
        card = self.card
        if card:
            card = replace(card, intercept=-card.intercept, slope=-card.slope)
        return replace(
            self,
            functions=(replace(function, weights=weights, intercept=-function.intercept),),
            classes=self.classes[::-1],
            constraints=self.constraints.mirrored(),
            threshold=0.0 - self.threshold,
            card=card,
            event=None if self.event is None else 1 - self.event,
            bands=None,
        )

    def with_card(self, card: Card) -> Self:
        """Return the model whose score is that of a card."""
        constant, terms = card.as_terms()
        places: dict[Feature, int] = {}
        programs = tuple(renumber_inputs(term.program, [term.feature], places) for term in terms)
        function = DecisionFunction(
            features=tuple(places),
            programs=programs,
            weights=tuple(card.slope * term.points for term in terms),
            intercept=card.intercept + card.slope * constant,
        )
        return replace(self, functions=(function,), card=card)


@dataclass(frozen=True)
class Stage:
    """One of the nested models on a weighted sum's pruning path. Its metrics may be NaN.

    For each decision function, ``weights`` has the intercept and then the weights of its first
    programs.
    """

    weights: tuple[tuple[float, ...], ...]
    loss: float
    error: float
    importances: tuple[float, ...]
    bands: ScoreBands | None = None

    @classmethod
    def of(cls, model: Model, loss: float, error: float) -> Self:
        """Return the stage that is a whole model, and gives no column any importance."""
        weights = tuple((function.intercept, *function.weights) for function in model.functions)
        return cls(weights, loss, error, importances=(0.0,) * len(model.columns), bands=model.bands)

    def n_instructions(self, model: Model) -> int:
        """Return the number of instructions that the stage uses of ``model``."""
        pairs = zip(model.distinct_functions, self.weights, strict=False)
        return sum(sum(function.sizes[: len(weights) - 1]) for function, weights in pairs)

    def apply_to(self, model: Model) -> Model:
        """Return ``model`` cut down to the stage's programs, with the stage's weights."""
        functions: list[DecisionFunction] = []
        for function, (intercept, *weights) in zip(model.functions, self.weights, strict=True):
            n_terms = len(weights)
            if model.shared and functions:
                cut = functions[0]
            else:
                cut = DecisionFunction.of_terms(function.features, function.programs[:n_terms])
                cut = replace(cut, summaries=function.summaries[:n_terms])
            functions.append(replace(cut, intercept=intercept, weights=tuple(weights)))
        return replace(model, functions=tuple(functions), bands=self.bands)
