"""Choosing the settings that are not pinned."""
