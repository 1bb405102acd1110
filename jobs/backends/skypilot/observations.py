"""What SkyPilot's records mean in our states. Pure functions."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from jobs.backends.base import Observation, ObservedAttempt, ObservedTask
from jobs.backends.skypilot.attempts import UsageInterval, from_timestamp
from jobs.backends.skypilot.listings import cluster_name_of, position_of
from jobs.backends.skypilot.machines import listed_placement_of, pod_prefix_of
from jobs.backends.skypilot.server import Record, one_line
from jobs.spec.model import COST_OWNER_LABEL
from jobs.states import ENDED, State

AttemptsByKey = Mapping[str, ObservedAttempt | None]

SETTING_UP = "It has its machines, and SkyPilot is preparing them."
RELEASING = "SkyPilot is releasing the machines."
ABNORMAL = "Cluster is abnormal because "
FAILURES = {
    "FAILED": "The run failed",
    "FAILED_SETUP": "The setup failed",
    "FAILED_PRECHECKS": "SkyPilot could not start the job",
    "FAILED_NO_RESOURCE": "SkyPilot found no machines for the job",
    "FAILED_CONTROLLER": "SkyPilot's jobs controller failed",
}


def has_ended(task: Record) -> bool:
    return task["status"] in ("SUCCEEDED", "CANCELLED") or task["status"].startswith("FAILED")


def controller_is_done(tasks: Sequence[Record]) -> bool:
    """The last status comes first; the machines are released only by the time the controller is done."""
    return all(map(has_ended, tasks)) and tasks[0]["schedule_state"] in ("DONE", "INACTIVE", None)


def observe_managed(
    tasks: list[Record],
    intervals: list[UsageInterval],
    known: AttemptsByKey,
    labels: Sequence[Record | None] = (),
) -> Observation:
    """A job with several tasks comes with the `labels` of each."""
    observed = tuple(map(_observe_task, tasks, labels))
    in_pool = any(task.get("pool") for task in tasks)
    return replace(_observe_job(tasks, intervals, known), tasks=observed, in_pool=in_pool)


def _observe_task(task: Record, labels: Record | None) -> ObservedTask:
    if has_ended(task):
        state = _ending([task]).state
    elif task["status"] == "PENDING" and not task.get("start_at") and labels is None:
        state = State.QUEUED
    else:
        state, _ = _live_state(task)
    return ObservedTask(
        name=task["task_name"],
        state=state,
        owner_label=None if labels is None else str(labels.get(COST_OWNER_LABEL, "")),
        is_auxiliary=_is_auxiliary(task),
        remote_name=cluster_name_of(task),
        labels=labels or {},
        name_on_cloud=task.get("cluster_name_on_cloud") or "",
    )


def _is_auxiliary(task: Record) -> bool:
    return task.get("is_primary_in_job_group") is False


def _current_task(tasks: Sequence[Record]) -> Record | None:
    """The task whose state is the job's. A group runs while any of its primary tasks does."""
    live = [task for task in tasks if not has_ended(task)]
    return min(live, key=lambda task: (_is_auxiliary(task), task["status"] != "RUNNING"), default=None)


def _observe_job(tasks: list[Record], intervals: list[UsageInterval], known: AttemptsByKey) -> Observation:
    current = _current_task(tasks)
    attempts = _managed_attempts(tasks, intervals, known)
    name_on_cloud = (current or tasks[-1]).get("cluster_name_on_cloud") or ""
    if current:
        state, detail = _live_state(current)
        if state == State.PROVISIONING and _holds_machines(attempts):
            detail = SETTING_UP
        elif state in (State.PROVISIONING, State.RECOVERING):
            detail += _last_failure(current, intervals, is_first_start=state == State.PROVISIONING)
        return Observation(state, detail, None, attempts, name_on_cloud)
    ending = replace(_ending(tasks), attempts=attempts, name_on_cloud=name_on_cloud)
    attempts_are_final = all(not interval.is_open and interval.key in known for interval in intervals)
    if controller_is_done(tasks) and attempts_are_final:
        return replace(ending, ended_at=_latest_end(attempts, [task.get("end_at") for task in tasks]))
    # Without the time of its end, a cluster of the same name could be somebody's own.
    is_over = controller_is_done(tasks) and all(task.get("end_at") for task in tasks)
    has_leftovers = is_over and any(interval.is_open for interval in intervals)
    return replace(ending, state=State.STOPPING, detail=RELEASING, has_leftovers=has_leftovers)


def _last_failure(task: Record, intervals: Sequence[UsageInterval], is_first_start: bool) -> str:
    """SkyPilot tries again for ever, and of the job it says only that it is in backoff."""
    tries = [each.row for each in intervals if each.row["name"] == cluster_name_of(task) and not each.is_open]
    event = (tries[-1]["last_event"] or "") if tries else ""
    if event.startswith("Provision failed"):
        cause = event.rpartition("Reason: ")[2].rpartition("✗ ")[2].partition(" Run `sky logs")[0]
    elif event.startswith(ABNORMAL) and is_first_start:  # Later, it tells of the interruption itself.
        cause = event.removeprefix(ABNORMAL).partition(". Transitioned to ")[0]
    else:
        return ""
    more = f"`sky jobs logs --controller {task['job_id']}` tells more."
    return f" Its last try failed: {one_line(cause).rstrip('.')}. {more}"


def _live_state(task: Record) -> tuple[State, str]:
    status, reason = task["status"], _quoted(task.get("details"))
    if status in ("RUNNING", "WINDING_DOWN"):
        return State.RUNNING, ""
    if status == "CANCELLING":
        return State.STOPPING, "SkyPilot is stopping the job and releasing its machines."
    # A job that has run can fall back to PENDING while it waits for new machines.
    if status == "RECOVERING" or task.get("start_at"):
        return State.RECOVERING, f"The job was interrupted, and SkyPilot is starting it again.{reason}"
    return State.PROVISIONING, f"Waiting for machines.{reason}"


def _ending(tasks: Sequence[Record]) -> Observation:
    # A job group cancels its helpers when its primary tasks are done.
    deciding = [task for task in tasks if not _is_auxiliary(task)] or tasks
    failed = next((task for task in deciding if task["status"].startswith("FAILED")), None)
    if failed is None:
        if any(task["status"] == "CANCELLED" for task in deciding):
            return Observation(State.CANCELLED, "The job was cancelled in SkyPilot.")
        return Observation(State.SUCCEEDED, exit_code=0)
    what = FAILURES.get(failed["status"], "The job failed")
    reason = one_line(failed.get("failure_reason") or "")
    if failed["status"] not in ("FAILED", "FAILED_SETUP"):
        return Observation(State.FAILED, f"{what}: {reason}" if reason else f"{what}.")
    listed = re.search(r"exit codes? \[?([-\d, ]+)", reason)
    codes = [int(code) for code in re.findall(r"-?\d+", listed[1])] if listed else []
    # When one node fails, SkyPilot kills the others, which then report 137.
    code = min((code for code in codes if code), key=lambda code: code == 137, default=None)
    return Observation(State.FAILED, f"{what} with exit code {code}." if code else f"{what}.", code)


def _managed_attempts(
    tasks: Sequence[Record], intervals: Sequence[UsageInterval], known: AttemptsByKey
) -> tuple[ObservedAttempt, ...]:
    if not intervals:
        # A job in a pool has no machines of its own; the pool's workers are billed as clusters.
        return tuple(
            replace(_listed_attempt(task), task=position)
            for position, task in enumerate(tasks)
            if task.get("start_at") and not task.get("pool")
        )
    positions = [position_of(interval.row, tasks) or 0 for interval in intervals]
    latest = dict(zip(positions, intervals, strict=True))
    attempts = []
    for position, interval in zip(positions, intervals, strict=True):
        if attempt := known.get(interval.key):
            # SkyPilot records when it noticed that machines were gone, not when they went.
            was_replaced = latest[position] is not interval
            interrupted = not interval.is_open and (tasks[position]["status"] == "RECOVERING" or was_replaced)
            attempts.append(replace(attempt, task=position, estimated=attempt.estimated or interrupted))
    return tuple(attempts)


def _listed_attempt(task: Record) -> ObservedAttempt:
    """A jobs controller on a machine of its own keeps its clusters' history to itself."""
    end = (task.get("end_at") or task["start_at"]) if has_ended(task) else None
    return ObservedAttempt(
        f"job-{task['job_id']}-{task['task_id']}",
        listed_placement_of(task),
        from_timestamp(task["start_at"]),
        from_timestamp(max(end, task["start_at"])) if end else None,
        estimated=True,
    )


def observe_cluster(
    intervals: Sequence[UsageInterval], known: AttemptsByKey, present: Mapping[str, Record], launching: bool
) -> Observation:
    """A launch that fails over leaves several intervals; the last one counts."""
    last = intervals[-1]
    listed = present.get(last.row["cluster_hash"], {})
    attempts = tuple(filter(None, (known.get(interval.key) for interval in intervals)))
    name_on_cloud = listed.get("cluster_name_on_cloud") or pod_prefix_of(last.row)
    reason = _quoted(last.row["last_event"])
    if last.is_open and last.row["status"] in ("UP", "AUTOSTOPPING") and not launching:
        state, detail = State.RUNNING, ""
    elif launching:
        state = State.PROVISIONING
        detail = SETTING_UP if _holds_machines(attempts) else f"Waiting for machines.{reason}"
    elif last.is_open:
        state = State.PROVISIONING
        if listed.get("cluster_ever_up"):
            # A cluster also looks unhealthy while it takes itself down.
            state = State.RUNNING if listed.get("to_down") else State.RECOVERING
        detail = f"The cluster is not healthy, and is billed until it is stopped.{reason}"
    elif any(interval.key not in known for interval in intervals):
        state, detail = State.STOPPING, RELEASING
    elif not attempts:
        state, detail = State.FAILED, "The cluster never got its machines."
    elif last.row["status"] is None and last.is_last and _took_itself_down(last, attempts[-1]):
        state, detail = State.SUCCEEDED, "The cluster took itself down once it had no more work."
    elif last.row["status"] is None and last.is_last:
        state, detail = State.CANCELLED, "The cluster was taken down."
    else:
        state, detail = State.CANCELLED, "The cluster was stopped. Started again, it is billed as a new job."
    ended_at = None
    if state in ENDED:
        ended_at = _latest_end(attempts, [] if attempts else [last.closed_at])
    return Observation(state, detail, None, attempts, name_on_cloud, ended_at)


def _took_itself_down(interval: UsageInterval, attempt: ObservedAttempt) -> bool:
    """Where SkyPilot only guesses so, a spot machine may as well have been preempted."""
    event = interval.row["last_event"] or ""
    return event.startswith("Autodowned") or (
        event.startswith("Likely autodowned") and not attempt.placement.spot
    )


def _quoted(message: str | None) -> str:
    text = one_line(message or "").rstrip(".")
    return f" SkyPilot says: {text}." if text else ""


def _holds_machines(attempts: Sequence[ObservedAttempt]) -> bool:
    return any(attempt.ended_at is None for attempt in attempts)


def _latest_end(attempts: Sequence[ObservedAttempt], timestamps: Sequence[float | None]) -> datetime | None:
    ends = [attempt.ended_at for attempt in attempts if attempt.ended_at]
    ends += [from_timestamp(timestamp) for timestamp in timestamps if timestamp]
    return max(ends, default=None)
