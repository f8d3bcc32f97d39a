"""Reading the user's table, labels and weights into numbers that the kernels can take."""

from .matching import match_columns
from .reading import declared_categorical, read_table, read_training_table
from .sources import Source, open_source, open_training_source
from .table import Table, Window

__all__ = [
    "Source",
    "Table",
    "Window",
    "declared_categorical",
    "match_columns",
    "open_source",
    "open_training_source",
    "read_table",
    "read_training_table",
]
