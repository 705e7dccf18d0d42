"""One module per use case: the only layer that joins engine and store."""
