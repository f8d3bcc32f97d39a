"""What a fit starts from: its rows, its features, their units, and the user's formulas."""
