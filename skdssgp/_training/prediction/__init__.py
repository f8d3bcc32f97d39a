"""Evaluating a fitted model on a table."""
