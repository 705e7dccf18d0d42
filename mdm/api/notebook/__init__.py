"""Matching data frames, with no hub. Start at `matching.match`."""
