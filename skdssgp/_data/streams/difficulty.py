"""What sampling has cost a classifier, and the difficulty by which a second sample is drawn."""

import numpy as np

from ..._utils.typing import Floats
from .. import Source
from .prediction import Computation
from .strata import Strata

# The share of the loss that sampling may cost before a second pass is made.
MAX_EXCESS = 0.01


def excess_loss(p: Floats, weights: Floats, expansion: Floats, n_parameters: int) -> float:
    """Return the share by which all the rows would lower the log loss of a fit on a sample.

    ``p`` is the probability of each sampled row's own class. Each parameter costs half the
    sampling variance of its gradient over its curvature, which the squared gradients estimate.
    """
    p = p.clip(1e-12, 1 - 1e-12)
    squares = weights * (1 - p) ** 2
    variance = squares @ (weights * (1 - 1 / expansion))
    return float(n_parameters / 2 * variance / squares.sum() / (weights @ -np.log(p)))


def with_difficulty(strata: Strata, batch: Source, pilot: Computation) -> Strata:
    """Return a batch's strata with larger sizes where the pilot's probabilities are wrong."""
    p = pilot.function(pilot.reader().read(pilot.matched(batch)))
    index = {label: k for k, label in enumerate(pilot.model.classes)}
    classes = strata.cells.mapped(index.get(value, 0) for value in strata.cells.values)
    # The root keeps more rows that are easy now, and that the next model may get wrong.
    difficulty = np.sqrt(1 + 1e-12 - p[strata.rows, classes.astype(np.intp)])
    return strata._replace(
        sizes=difficulty if strata.weights is None else difficulty * strata.weights
    )
