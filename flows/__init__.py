"""Prefect flows: order, retries and parameters."""

from mdm.model.allocators import free_promptly

free_promptly()  # A work pool's worker has not been through the command line.
