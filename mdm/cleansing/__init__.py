"""What cleansing rules do to values: checks and transforms, for the cleanser and for Great Expectations."""
