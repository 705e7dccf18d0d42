"""The HTTP routes. Each is a thin call to the Python API, and `mdm.api.permissions` says who may make it."""
