"""The only writer of entries, daily totals and cost records."""

from costs.ledger.posting import books_now, forget, lock, post, post_due, post_unrecorded, posting_new

__all__ = ["books_now", "forget", "lock", "post", "post_due", "post_unrecorded", "posting_new"]
