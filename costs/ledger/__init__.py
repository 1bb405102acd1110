"""The only writer of entries, daily totals and cost records."""

from costs.ledger.posting import forget, forget_expired_usage, lock, post, post_due, post_unrecorded

__all__ = ["forget", "forget_expired_usage", "lock", "post", "post_due", "post_unrecorded"]
