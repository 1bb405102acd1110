"""What each cluster has, holds and is waited for."""
