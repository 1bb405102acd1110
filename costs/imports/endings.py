"""What the words in a column of states mean. Slurm's are among them."""

import re
from functools import lru_cache

WAITING = {"pending", "queued", "submitted", "waiting", "requeue_hold"}
RUNNING = {"running", "suspended", "completing", "configuring", "starting", "recovering"}
CANCELLED = {"cancelled", "canceled", "killed", "stopped", "aborted", "revoked"}
_FAILED = {"error", "crashed", "timeout", "deadline", "preempted", "out_of_memory", "oomkilled", "evicted"}
_LONGEST = 60


@lru_cache(maxsize=256)
def word(cell: str) -> str:
    """Slurm adds who cancelled a job, or a plus sign where that did not fit."""
    return re.sub(r"( by \d+|\+)$", "", cell)[:_LONGEST]


def state(ending: str) -> str:
    ending = ending.lower()
    if ending in CANCELLED:
        return "cancelled"
    return "failed" if ending in _FAILED or "fail" in ending else "succeeded"
