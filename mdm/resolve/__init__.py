"""Scores, judgements and constraints in; entities and their EUIDs out."""
