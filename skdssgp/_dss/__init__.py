"""The trainer of the paper's three classifiers (Curry, Lichodzijewski and Heywood, 2007)."""
