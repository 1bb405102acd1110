"""What a budget does when it runs out: alert, block and stop."""
