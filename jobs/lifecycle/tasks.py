"""Bringing the tasks of a pipeline or a job group in line with what its backend reports."""

from collections.abc import Sequence
from typing import Any

from gpuplatform.accounts.access import is_member
from gpuplatform.accounts.models import CostOwner
from jobs.backends.base import ObservedTask
from jobs.models import Job, Task
from jobs.spec.labels import decode_label, own_labels


def tasks_differ(job: Job, observed: Sequence[ObservedTask]) -> bool:
    if not observed:
        return False
    tasks = list(job.tasks.all())
    return len(tasks) < len(observed) or any(
        _changed_fields(task, seen) or _owner_is_new(task, seen)
        for task, seen in zip(tasks, observed, strict=False)
    )


def record_tasks(job: Job, observed: Sequence[ObservedTask]) -> list[Task]:
    """For a locked job, which the caller saves. Returns its tasks in their order."""
    if not observed:
        return []
    tasks = list(job.tasks.all())
    for position, seen in enumerate(observed):
        if position == len(tasks):
            tasks.append(_new_task(job, position, observed))
        task = tasks[position]
        changes = _changed_fields(task, seen)
        if _owner_is_new(task, seen):
            changes |= _attribute(job, task, seen.owner_label or "")
        if changes:
            for name, value in changes.items():
                setattr(task, name, value)
            task.save(update_fields=list(changes))
    job.cost_owner_id, job.team_id = tasks[0].cost_owner_id, tasks[0].team_id
    return tasks


def labelled_owner(job: Job, label: str) -> CostOwner | None:
    """Anyone can write a label that passed no policy, so it counts only from a member of the owner's team.

    A stranger's label adds a warning to the job.
    """
    owners = {owner.name: owner for owner in CostOwner.objects.select_related("team")}
    # A policy encodes the label. Otherwise it is as its author wrote it.
    owner = owners.get(decode_label(label, owners)) or owners.get(label)
    if owner is None or (job.user and is_member(job.user, owner.team_id)):
        return owner
    who = job.username or "its unknown user"
    warning = f"Unattributed: its label names {owner.name}, but {who} is not in that team."
    if warning not in job.warnings:
        job.warnings = [*job.warnings, warning]
    return None


def _new_task(job: Job, position: int, observed: Sequence[ObservedTask]) -> Task:
    """The job has the owner of its first task's label already, or the one that finance gave it since."""
    task = Task(job=job, position=position)
    label = observed[position].owner_label
    if job.cost_owner_id and (position == 0 or (label is not None and label == observed[0].owner_label)):
        task.cost_owner_id, task.team_id, task.owner_is_known = job.cost_owner_id, job.team_id, True
    task.save()
    return task


def _owner_is_new(task: Task, seen: ObservedTask) -> bool:
    """A label is read once, so that it never undoes a correction."""
    return not task.owner_is_known and seen.owner_label is not None


def _attribute(job: Job, task: Task, label: str) -> dict[str, Any]:
    """The task's new fields. The team that pays for it may see the job from now on."""
    owner = labelled_owner(job, label)
    if owner and task.position:
        Job.objects.filter(pk=job.pk).add_payer(owner.team_id)
        job.refresh_from_db(fields=["payer_ids"])
    task.attempts.update(needs_posting=True)
    return {"cost_owner": owner, "team": owner.team if owner else None, "owner_is_known": True}


def _changed_fields(task: Task, seen: ObservedTask) -> dict[str, Any]:
    wanted = {
        "name": seen.name[:200],
        "state": seen.state,
        "is_auxiliary": seen.is_auxiliary,
        "remote_name": seen.remote_name,
        "name_on_cloud": seen.name_on_cloud or task.name_on_cloud,
        "labels": task.labels or own_labels(seen.labels),
    }
    return {name: value for name, value in wanted.items() if getattr(task, name) != value}
