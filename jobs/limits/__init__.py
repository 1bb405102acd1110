"""Limits on a job's time and cost, and what the organisation, its teams and its users are held to."""
