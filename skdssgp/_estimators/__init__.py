"""The scikit-learn estimators: their shared bases, one file for each, and saving."""
