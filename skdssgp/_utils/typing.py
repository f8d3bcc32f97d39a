"""Aliases of the array types that most of the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
# Each row's class, as an index into the sorted labels.
ClassIndices = NDArray[np.unsignedinteger]
# A small table as a dict of columns, like scikit-learn's ``cv_results_``.
Records = dict[str, NDArray[Any]]
