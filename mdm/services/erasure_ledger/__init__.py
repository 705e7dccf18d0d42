"""What has been erased, what is under legal hold, and where copies of the data went."""
