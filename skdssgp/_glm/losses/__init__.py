"""The losses that a fit minimises, and the links from scores to predictions."""
