"""The HTTP routes. Each is a thin call to the Python API, and its `Rule` says who may make it."""
