"""Audited changes to users, teams and the tier."""
