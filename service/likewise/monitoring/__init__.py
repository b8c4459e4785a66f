"""The decision log at work: records, their notices, outcomes, and the real scores."""
