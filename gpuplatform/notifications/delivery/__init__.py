"""Sending what is in the outbox, with retries."""
