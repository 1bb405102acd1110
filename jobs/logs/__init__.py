"""Our own copy of each job's output."""
