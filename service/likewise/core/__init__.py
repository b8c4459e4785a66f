"""The space, the vote and the model folder."""
