"""Golden values on their way back to a source system, in its own columns and codes."""
