"""Specs that a team has saved to start from."""
