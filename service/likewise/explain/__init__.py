"""Reasons, changes and wording for one decision."""
