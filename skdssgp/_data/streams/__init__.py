"""Tables that are read a batch at a time: sampling one for a fit, and predicting on one."""

from .prediction import Computation, labelled_predictions, predict_in_batches
from .sampling import SamplingPlan
from .strata import Strata
from .training import LabelledRows, labelled_rows, rows_in_memory
from .whole import Batch, WholeTable

__all__ = [
    "Batch",
    "Computation",
    "LabelledRows",
    "SamplingPlan",
    "Strata",
    "WholeTable",
    "labelled_predictions",
    "labelled_rows",
    "predict_in_batches",
    "rows_in_memory",
]
