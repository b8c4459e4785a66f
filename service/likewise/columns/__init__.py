"""Column types: how a cell is parsed, shown and described."""
