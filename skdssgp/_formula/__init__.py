"""A model as a graph of single-assignment steps, which every exporter prints."""
