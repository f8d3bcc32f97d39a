"""The losses that boosting minimises, and the links from scores to probabilities."""
