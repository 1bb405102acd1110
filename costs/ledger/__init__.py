"""The only writer of entries, daily totals and cost records."""

from costs.ledger.posting import FirstPosting, books_now, forget, lock, post, post_due, post_unrecorded

__all__ = ["FirstPosting", "books_now", "forget", "lock", "post", "post_due", "post_unrecorded"]
