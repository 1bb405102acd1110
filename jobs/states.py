"""A job's states, and which may follow which."""

from datetime import timedelta

from django.db import models


class State(models.TextChoices):
    QUEUED = "queued"
    LAUNCHING = "launching"
    PROVISIONING = "provisioning"
    RUNNING = "running"
    RECOVERING = "recovering"
    STOPPING = "stopping"  # asked to stop, or done and still holding its machines
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class StopReason(models.TextChoices):
    USER = "user"
    IDLE = "idle"
    BUDGET = "budget"
    LIFETIME = "lifetime"
    LIMIT = "limit"  # its own max_duration or max_cost
    LEFTOVER = "leftover"  # The job had ended, and nothing else would have released its machines.


class Stuck(models.TextChoices):
    """Why a live job will not move on by itself."""

    UNANSWERED = "unanswered"  # its backend does not answer
    FORGOTTEN = "forgotten"  # its backend answers, and leaves it out
    UNCONFIRMED = "unconfirmed"  # it is not known whether its launch arrived
    STOPPING = "stopping"  # its machines are not released


STUCK_AFTER = timedelta(minutes=30)

ENDED = (State.SUCCEEDED, State.FAILED, State.CANCELLED)
LIVE = tuple(state for state in State if state not in ENDED)

_ENDING = {State.STOPPING, *ENDED}

# Polling skips states, so every forward jump is legal. Only `lifecycle.reopen` undoes an end,
# and only `lifecycle.queue_again` takes back a job that its backend has had.
TRANSITIONS: dict[str, set[State]] = {
    State.QUEUED: {State.LAUNCHING, *_ENDING},
    # Back to queued only when the backend is known not to have the job.
    State.LAUNCHING: {State.QUEUED, State.PROVISIONING, State.RUNNING, State.RECOVERING, *_ENDING},
    State.PROVISIONING: {State.RUNNING, State.RECOVERING, *_ENDING},
    State.RUNNING: {State.RECOVERING, *_ENDING},
    State.RECOVERING: {State.RUNNING, *_ENDING},
    State.STOPPING: set(ENDED),
}


def may_follow(current: str, following: State) -> bool:
    return following in TRANSITIONS.get(current, ())
