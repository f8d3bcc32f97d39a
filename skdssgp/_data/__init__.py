"""Reading the user's table, labels and weights into numbers that the kernels can take."""

from .matching import match_columns
from .reading import (
    CategoryEvidence,
    TableReader,
    declared_categorical,
    read_table,
    read_training_table,
)
from .sources import Source, checked_for_training, open_source
from .table import Table, Window

__all__ = [
    "CategoryEvidence",
    "Source",
    "Table",
    "TableReader",
    "Window",
    "checked_for_training",
    "declared_categorical",
    "match_columns",
    "open_source",
    "read_table",
    "read_training_table",
]
