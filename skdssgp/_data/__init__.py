"""From whatever holds the user's data to numbers that the kernels can read."""

from .reading import check_columns, declared_categorical, read_table, read_training_table
from .sources import Source, open_source
from .table import Table, Window, chunks

__all__ = [
    "Source",
    "Table",
    "Window",
    "check_columns",
    "chunks",
    "declared_categorical",
    "open_source",
    "read_table",
    "read_training_table",
]
