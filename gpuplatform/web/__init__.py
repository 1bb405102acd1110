"""What every page shares: the shell, error pages, middleware and template filters."""
