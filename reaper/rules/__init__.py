"""When a job counts as idle. Pure: nothing here reads the database or the clock."""
