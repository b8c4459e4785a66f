"""Compiling, vector lanes, threads and array types."""
