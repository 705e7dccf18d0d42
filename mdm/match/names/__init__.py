"""What the comparator of people's names knows about names."""
