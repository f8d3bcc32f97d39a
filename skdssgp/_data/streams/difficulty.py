"""The loss that sampling has cost a classifier, and a second sample that favours hard rows."""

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
    probabilities = pilot.function(pilot.reader().read(pilot.matched(batch)))
    class_of = {label: k for k, label in enumerate(pilot.model.classes)}
    y = strata.cells.mapped(class_of.get(label, 0) for label in strata.cells.values)
    # The root keeps more rows that are easy now, and that the next model may get wrong.
    sizes = np.sqrt(1 + 1e-12 - probabilities[strata.rows, y.astype(np.intp)])
    if strata.weights is not None:
        sizes = sizes * strata.weights
    return strata._replace(sizes=sizes)
