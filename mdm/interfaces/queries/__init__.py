"""Federated queries: the index and the sources in one SQL statement."""
