"""Pairs that differ just as two related entities would go to review, even when "same" is likelier."""
