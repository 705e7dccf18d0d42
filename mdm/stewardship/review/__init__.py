"""The review queue, and what a steward needs in order to decide."""
