"""What the matcher knows of organizations and their names."""
