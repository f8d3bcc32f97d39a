"""The language of a model's terms: printing programs, and parsing and compiling text."""
