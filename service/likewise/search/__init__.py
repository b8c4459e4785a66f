"""Exact k nearest rows. This package knows arrays and nothing else."""
