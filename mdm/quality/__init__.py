"""The profiler and the cleanser."""
