"""Great Expectations suites and custom rules."""
