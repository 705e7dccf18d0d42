"""Relationships as the index holds them: its relations, and walks along their links."""
