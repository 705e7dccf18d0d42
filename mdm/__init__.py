"""Open master data management."""
