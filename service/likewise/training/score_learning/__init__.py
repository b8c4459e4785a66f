"""Learning the score coordinates and the adjustments."""
