"""Holding rows out, and scoring the answers to them."""
