"""The reaper's round: measure every job, then warn and stop."""
