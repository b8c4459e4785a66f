"""From a case's values to its answer."""
