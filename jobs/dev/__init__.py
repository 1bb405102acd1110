"""Dev environments: machines that someone works on, for a limited time."""
