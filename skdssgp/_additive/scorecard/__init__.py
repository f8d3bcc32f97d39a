"""Cutting the effects of a model without interactions into bins, and giving those points."""
