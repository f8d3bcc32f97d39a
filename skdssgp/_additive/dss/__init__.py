"""The default trainer of the DSS classifiers: a sum of evolved terms, under the log loss."""
