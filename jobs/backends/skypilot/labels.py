"""The labels of managed jobs' tasks: from their clusters, or else from the YAML that was launched."""

from collections.abc import Sequence

import yaml

from jobs.backends.skypilot import listings
from jobs.backends.skypilot.attempts import UsageInterval
from jobs.backends.skypilot.machines import resources_of
from jobs.backends.skypilot.server import Record, Server


def labels_of_clusters(tasks: Sequence[Record], intervals: Sequence[UsageInterval]) -> list[Record | None]:
    """For each task. None for one that has not asked for machines."""
    rows = {listings.position_of(interval.row, tasks): interval.row for interval in intervals}
    return [
        (resources_of(rows[position]).get("labels") or {}) if position in rows else None
        for position in range(len(tasks))
    ]


def labels_in_yaml(server: Server, job_ids: list[int]) -> dict[int, list[Record]]:
    """For each task of these jobs. A jobs controller on a machine of its own lists no clusters."""
    jobs = listings.managed_jobs(server, ["job_id", "task_id", "user_yaml"], wake=False, job_ids=job_ids)
    return {job_id: labels_as_written(tasks) for job_id, tasks in jobs.items()}


def labels_as_written(tasks: Sequence[Record]) -> list[Record]:
    """The job's YAML is a header, and then a document for each task."""
    try:
        documents = list(yaml.load_all(tasks[0].get("user_yaml") or "", yaml.BaseLoader))  # all stays text
    except (yaml.YAMLError, RecursionError):
        documents = []
    if len(documents) < len(tasks):
        return [{} for _ in tasks]
    return [_labels_of(document) for document in documents[-len(tasks) :]]


def _labels_of(document: object) -> Record:
    resources = document.get("resources") if isinstance(document, dict) else None
    if not isinstance(resources, dict):
        return {}
    choices = resources.get("any_of") or resources.get("ordered") or []
    for choice in [resources, *choices]:
        labels = choice.get("labels") if isinstance(choice, dict) else None
        if isinstance(labels, dict):
            return {key: value for key, value in labels.items() if isinstance(value, str)}
    return {}
