"""The search for one short formula, and the trainer of `DSSGPRegressor`."""
