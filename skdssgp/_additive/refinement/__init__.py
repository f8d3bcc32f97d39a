"""The last steps of a boosted fit to a large table, which take sums over all its rows."""
