"""Fitting the numbers of a formula to rows, and measuring how far they can be trusted."""
