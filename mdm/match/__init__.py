"""Keys, comparisons, training and scoring."""
