"""The only writer of a job's state, tasks and attempts.

Each function locks the job's row, checks that what its caller knew still holds, and writes the state,
its event and its notification in one transaction.
"""

# Every name imported here is the package's public interface.
# ruff: noqa: F401
# mypy: implicit-reexport
from jobs.lifecycle.abandoning import abandon, reopen
from jobs.lifecycle.holding import explain_hold, held_by, hold, hold_together, release, requote
from jobs.lifecycle.launching import (
    apply_lookup,
    begin_launch,
    enqueue,
    enqueue_together,
    explain_unconfirmed,
    explain_wait,
    keep_waiting,
    launch_lock,
    lock_starts,
    look_up_queued,
    postpone,
    record_request,
    refuse_launch,
    requeue,
)
from jobs.lifecycle.news import event_data, event_time
from jobs.lifecycle.observing import (
    apply_observation,
    confirm_unchanged,
    has_changes,
    record_discovered,
    record_failed_commands,
)
from jobs.lifecycle.relaunching import queue_again, redirect
from jobs.lifecycle.stopping import put_under_rules, request_stop, stop_by_hand
from jobs.lifecycle.stuck import mark_stuck
from jobs.lifecycle.tasks import labelled_owner
from jobs.lifecycle.transition import note
