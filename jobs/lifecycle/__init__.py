"""The only writer of a job's state and attempts.

Each function locks the job's row, checks that what its caller knew still holds, and writes the state,
its event and its notification in one transaction.
"""

from jobs.lifecycle.abandoning import abandon, reopen
from jobs.lifecycle.discovering import record_discovered
from jobs.lifecycle.holding import held_by, hold, release
from jobs.lifecycle.launching import (
    apply_lookup,
    begin_launch,
    enqueue,
    explain_unconfirmed,
    explain_wait,
    record_request,
    refuse_launch,
    requeue,
)
from jobs.lifecycle.observing import apply_observation, confirm_unchanged, is_news
from jobs.lifecycle.stopping import request_stop
from jobs.lifecycle.stuck import mark_stuck
from jobs.lifecycle.transition import note

__all__ = [
    "abandon",
    "apply_lookup",
    "apply_observation",
    "begin_launch",
    "confirm_unchanged",
    "enqueue",
    "explain_unconfirmed",
    "explain_wait",
    "held_by",
    "hold",
    "is_news",
    "mark_stuck",
    "note",
    "record_discovered",
    "record_request",
    "refuse_launch",
    "release",
    "reopen",
    "request_stop",
    "requeue",
]
