"""Features, programs and decision rule: all that prediction, export and saving need."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .features import Column, Feature
from .program import Program

# Closer knots could make a slope overflow.
LEAST_KNOT_GAP = 1e-100


@dataclass(frozen=True)
class Calibration:
    """A strictly increasing map: straight lines through two or more (knot, score) points.

    At a distance ``d`` past either end the score moves on by ``d / (d + width)``, where ``width``
    is the span of the knots. Raw outputs are heavy-tailed, so the tails must stay bounded.
    """

    knots: tuple[float, ...]
    scores: tuple[float, ...]

    def __call__(self, raw: NDArray[np.float64]) -> NDArray[np.float64]:
        first, last = self.knots[0], self.knots[-1]
        beyond = raw - np.clip(raw, first, last)
        return np.interp(raw, self.knots, self.scores) + beyond / (np.abs(beyond) + (last - first))


@dataclass(frozen=True)
class Scorer:
    """One class's score: ``calibration(bias + sum of weight * program output)``, summed in order.

    Input ``k`` of a program is ``features[k]``; past the features come the squashed outputs of
    the earlier programs, which is how a cascade is held. Programs that only feed others have
    weight zero. With ``vote``, each output is squashed before it is weighted.
    """

    features: tuple[Feature, ...]
    programs: tuple[Program, ...]
    weights: tuple[float, ...]
    bias: float = 0.0
    vote: bool = False
    calibration: Calibration | None = None

    @property
    def n_instructions(self) -> int:
        return sum(map(len, self.programs))

    def pruned(self) -> "Scorer":
        """The same score, without the programs and features that it does not depend on."""
        first = len(self.features)
        needed = {first + p for p, weight in enumerate(self.weights) if weight}
        for p in reversed(range(len(self.programs))):
            if first + p in needed:
                needed |= self.programs[p].inputs
        position = {old: new for new, old in enumerate(sorted(needed))}
        kept = [k - first for k in position if k >= first]
        return replace(
            self,
            features=tuple(self.features[k] for k in position if k < first),
            programs=tuple(self.programs[p].renumbered(position) for p in kept),
            weights=tuple(self.weights[p] for p in kept),
        )


def scored_classes(n_classes: int) -> range:
    """The class that each scorer of a model stands for."""
    return range(1, 2) if n_classes == 2 else range(n_classes)


@dataclass(frozen=True)
class Model:
    """A classifier. Two classes have one scorer, the logit of the second, which is predicted
    where the score is above zero. More classes have a scorer each: probabilities are the softmax
    of the scores, and the first of the highest is predicted.

    ``named`` says whether the column names are the user's; if not they are x0, x1 and so on.
    """

    columns: tuple[Column, ...]
    named: bool
    classes: tuple[Any, ...]
    scorers: tuple[Scorer, ...]

    @property
    def n_instructions(self) -> int:
        return sum(scorer.n_instructions for scorer in self.scorers)

    @property
    def targets(self) -> range:
        return scored_classes(len(self.classes))


@dataclass(frozen=True)
class Lineage:
    """What a warm start needs of one chain of layers, or of one boosted score.

    ``survivors`` could take the place of the last program. The chain was best when it stopped at
    program ``end``, with this ``loss``.
    """

    target: int
    features: tuple[Feature, ...]
    programs: tuple[Program, ...]
    survivors: tuple[Program, ...] = ()
    end: int = 0
    loss: float = 0.0

    def with_features(self, features: tuple[Feature, ...]) -> "Lineage":
        """The same programs on updated features, of which new ones come last."""
        old, added = len(self.features), len(features) - len(self.features)
        return replace(
            self,
            features=features,
            programs=tuple(program.shifted(old, added) for program in self.programs),
            survivors=tuple(program.shifted(old, added) for program in self.survivors),
        )
