"""Pictures of a fitted estimator and of how it was found. They need matplotlib.

Each function draws on ``ax``, or on a new figure, and returns the axes.
"""

from ._effect import effect
from ._graph import program_graph
from ._row import contributions
from ._training import hardness, learning_curves, seed_spread, size_vs_quality

__all__ = [
    "contributions",
    "effect",
    "hardness",
    "learning_curves",
    "program_graph",
    "seed_spread",
    "size_vs_quality",
]
