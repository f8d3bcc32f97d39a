"""One run of the search: first formulas by regression, then extensions and evolution."""
