"""A version made anew around other rows, with the same distance."""
