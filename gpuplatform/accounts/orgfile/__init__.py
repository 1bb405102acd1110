"""The organisation file. Each app lists its own sections in its hooks."""
