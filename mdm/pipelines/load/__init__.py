"""The initial load: its plan, its stages and the master image. Start at `plan`."""
