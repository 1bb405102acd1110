"""What the background workers do: launch, follow and discover jobs."""
