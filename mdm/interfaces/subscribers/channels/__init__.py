"""The ways to reach a subscriber, one in each module."""
