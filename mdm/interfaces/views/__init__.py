"""Named views: what each audience gets of the index."""
