"""Changing the rules of a loaded index, and taking a change or a feed back."""
