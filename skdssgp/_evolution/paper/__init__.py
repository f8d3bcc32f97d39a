"""The paper's search for whole programs (Curry, Lichodzijewski and Heywood, 2007)."""
