"""The model folder and its formats."""
