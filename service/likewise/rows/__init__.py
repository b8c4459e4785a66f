"""Stored rows."""
