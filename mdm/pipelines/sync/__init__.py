"""Incremental sync: what changed in the sources, into the live index. Start at `running.sync_source`."""
