"""Collecting and storing GPU readings."""
