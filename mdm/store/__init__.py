"""The master index's schema, queries and bulk load."""
