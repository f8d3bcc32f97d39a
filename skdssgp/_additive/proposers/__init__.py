"""The sources of candidate terms: histograms, and the evolver."""
