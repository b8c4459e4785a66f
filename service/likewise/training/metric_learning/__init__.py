"""Learning a distance under which near rows have like targets."""
