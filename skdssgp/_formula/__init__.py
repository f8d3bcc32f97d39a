"""A model as a graph of single-assignment steps, and its simplified form for reading."""
