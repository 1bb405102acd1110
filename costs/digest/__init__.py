"""The weekly digest for the leads of each team."""
