"""The language of a boosted model's terms: printing programs, and parsing and compiling text."""
