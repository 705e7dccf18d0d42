"""Prefect tasks: thin, coarse, one per stage."""
