"""The last steps of a fit to a large table, which take sums over all its rows."""
