"""Reading the user's table, labels and weights into numbers that the kernels can take."""

from .reading import check_columns, declared_categorical, read_table, read_training_table
from .sources import Source, open_source
from .table import Table, Window

__all__ = [
    "Source",
    "Table",
    "Window",
    "check_columns",
    "declared_categorical",
    "open_source",
    "read_table",
    "read_training_table",
]
