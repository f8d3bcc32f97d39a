"""A score as a weighted sum of short programs, each fitted to what the others get wrong."""
