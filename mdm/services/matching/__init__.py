"""The match engine as the index uses it: frozen models, keys, and matching in bulk or a few records at a time."""
