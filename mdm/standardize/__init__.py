"""Parse, normalize and encode values."""
