"""The match engine at work: on files, on a hub's records in bulk, and on a few records at a time."""
