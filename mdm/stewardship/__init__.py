"""What stewards work with: the review queue, search and groups."""
