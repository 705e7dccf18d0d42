"""What keeps a hub running: its runs, notices of failures, housekeeping and starting over."""
