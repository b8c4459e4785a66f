"""The training report and its plots."""
