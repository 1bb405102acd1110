"""The only writer of entries, daily totals and cost records."""

from costs.ledger.bulk import BulkChange, bulk_change, exclude_bulk_changes
from costs.ledger.posting import forget, forget_expired_usage, lock, post, post_due, post_unrecorded

__all__ = [
    "BulkChange",
    "bulk_change",
    "exclude_bulk_changes",
    "forget",
    "forget_expired_usage",
    "lock",
    "post",
    "post_due",
    "post_unrecorded",
]
