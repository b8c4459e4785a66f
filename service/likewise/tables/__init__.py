"""Users' files in, typed columns out."""
