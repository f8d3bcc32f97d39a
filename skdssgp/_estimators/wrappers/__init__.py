"""Seeing through scikit-learn's searches, thresholds and pipelines to one model on raw columns."""
