"""One job for each combination of a spec's `matrix`."""
