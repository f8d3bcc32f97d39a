"""Choosing among the formulas of all runs, and making models of them."""
