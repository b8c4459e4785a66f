"""Scoring many files into a folder, here or on a Dask cluster, in a run that can be resumed."""
