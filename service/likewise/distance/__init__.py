"""Columns to coordinates."""
