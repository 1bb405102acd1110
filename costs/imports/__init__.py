"""Past usage from a CSV file. docs/history.md has the format and the rules."""
