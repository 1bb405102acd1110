"""The clouds' bills: reading them, comparing them with our figures, and booking the differences."""
