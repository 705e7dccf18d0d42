"""Readers and writers of outside data."""
