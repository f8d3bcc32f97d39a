"""What the user asks of a sum: given terms, shapes, interactions and support."""
