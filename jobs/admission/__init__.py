"""Whether a job may start now: caps on what is held at once, and approval of a high price."""
