"""All that a fit leaves in an estimator."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from .._history.recorder import Columns
from .._prediction.staged import Stage
from .model import Lineage, Model


@dataclass(frozen=True, eq=False)
class Fitted:
    """``n_fits`` counts warm starts too, so that each has new seeds. Only boosting has stages."""

    model: Model
    classes: NDArray[Any]
    lineages: tuple[Lineage, ...]
    n_fits: int
    runs: Columns
    history: Columns
    hardness: Columns
    importances: tuple[float, ...] = ()
    stages: tuple[Stage, ...] = ()
