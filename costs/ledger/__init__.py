"""The only writer of entries, daily totals and cost records."""

from costs.ledger.posting import forget, lock, post, post_due, post_unrecorded

__all__ = ["forget", "lock", "post", "post_due", "post_unrecorded"]
