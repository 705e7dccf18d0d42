"""One module for each page, or set of pages that make one job."""
