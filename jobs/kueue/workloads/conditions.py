"""What a Workload's conditions say, in words for the person who waits."""

from collections.abc import Mapping
from typing import Any

from jobs.kueue.models import Standing

PREEMPTED_BY = {
    "InCohortReclamation": "for an emergency job",
    "InCohortFairSharing": "to give another team its share",
    "InClusterQueue": "for a job of higher priority in its own team",
}


def standing_of(workload: Mapping[str, Any]) -> tuple[Standing, str] | None:
    """None once it has finished."""
    conditions = {item["type"]: item for item in workload.get("status", {}).get("conditions", [])}

    def holds(kind: str) -> bool:
        return bool(conditions.get(kind, {}).get("status") == "True")

    # A preempted pod group later shows as finished, with the reason Succeeded.
    if holds("Evicted"):
        if holds("Preempted"):
            why = PREEMPTED_BY.get(conditions["Preempted"].get("reason"), "by Kueue")
            return Standing.PREEMPTED, f"Preempted {why}."
        return Standing.PREEMPTED, f"Evicted by Kueue: {_message_of(conditions['Evicted'])}"
    if holds("Finished"):
        return None
    if holds("QuotaReserved"):
        return Standing.ADMITTED, ""
    return Standing.WAITING, _why_waiting(
        workload["spec"].get("queueName", ""), conditions.get("QuotaReserved")
    )


def _why_waiting(queue: str, condition: Mapping[str, Any] | None) -> str:
    if condition is None:
        return f"Waiting for quota in queue {queue}."
    message = _message_of(condition)
    # With the feature gate UnadmittedWorkloadsObservability, Kueue splits Inadmissible and Pending up.
    reason = condition.get("reason")
    if reason == "Suspended":
        return f"Queue {queue} was stopped by an admin. Kueue says: {message}"
    if reason in ("Inadmissible", "Misconfigured"):
        return f"Queue {queue} is missing; an admin must apply the Kueue manifests. Kueue says: {message}"
    if reason == "ExceedsMaxQuota" or "maximum capacity" in message:
        return f"Waiting for more than queue {queue} can ever give; ask for less. Kueue says: {message}"
    if "insufficient unused quota" in message:
        return f"Waiting for quota in queue {queue}: too few GPUs are free."
    return f"Waiting for quota in queue {queue}. Kueue says: {message}"


def _message_of(condition: Mapping[str, Any]) -> str:
    text = str(condition.get("message") or condition.get("reason", "")).replace("\0", "")
    return f"{text[:300].rstrip('.')}."
