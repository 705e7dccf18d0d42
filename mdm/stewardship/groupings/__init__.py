"""Households and other groups of entities. They are worked out from the golden records when asked for."""
