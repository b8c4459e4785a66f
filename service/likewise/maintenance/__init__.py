"""Jobs on a model folder whose rows have changed: purging and retraining."""
