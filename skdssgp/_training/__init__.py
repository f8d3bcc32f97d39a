"""What the estimators give to a trainer."""
