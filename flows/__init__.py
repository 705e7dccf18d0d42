"""Prefect flows: order, retries and parameters."""
