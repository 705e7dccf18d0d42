"""A whole hub in one file, which restores into either database."""
