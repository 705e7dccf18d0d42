"""What the APIs and the pages tell of relationships."""
