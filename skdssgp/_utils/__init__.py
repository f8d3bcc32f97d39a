"""Helpers that know nothing of the model: checks, type aliases, sampling and memory limits."""
