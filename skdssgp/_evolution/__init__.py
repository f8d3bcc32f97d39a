"""The evolver: one population of linear programs, which every estimator uses."""
