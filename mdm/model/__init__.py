"""Entity types, configuration and errors."""
