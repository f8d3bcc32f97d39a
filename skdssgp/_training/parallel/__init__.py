"""Running the independent jobs of a fit: joblib, Dask, the time limit and the progress bar."""
