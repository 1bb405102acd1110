"""Signing in, with a password or through OpenID Connect."""
