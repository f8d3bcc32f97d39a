"""The evolver: a population of linear programs, and the rows on which they compete."""
