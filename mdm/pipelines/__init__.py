"""Work on many records at once: intake, matching files, the load, syncs and rule changes."""
