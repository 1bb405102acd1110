"""Stored secrets, a user's own and a team's."""
