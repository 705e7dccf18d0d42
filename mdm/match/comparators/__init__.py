"""One module per way of comparing two values."""
