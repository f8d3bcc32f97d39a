"""The scikit-learn face of the package: a base, and one small file for each classifier."""
