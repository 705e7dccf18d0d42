"""The core: the hub, access, the queue and the live index."""
