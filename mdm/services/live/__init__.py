"""The live master index: every change after the load, and its history. Start at `index.LiveIndex`."""
