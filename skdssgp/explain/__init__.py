"""Why a sum of terms scores a row as it does, its tables of bins, and its standard errors."""

from ._contributions import Contributions, contributions, reasons
from ._errors import standard_errors
from ._rating import rating_table
from ._scorecard import scorecard

__all__ = [
    "Contributions",
    "contributions",
    "rating_table",
    "reasons",
    "scorecard",
    "standard_errors",
]
