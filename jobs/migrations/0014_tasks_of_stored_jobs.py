"""Ended job groups get tasks, so that no task's attempts overlap. Their names were not stored.

Each task keeps its job's owner, so no dollar moves. A job that is still followed gets its tasks from SkyPilot.
"""

from django.db import migrations
from django.db.models import Exists, OuterRef


def split_ended_groups(apps, schema_editor):
    attempts = apps.get_model("jobs", "Attempt").objects
    at_once = attempts.filter(
        job=OuterRef("job"),
        number__gt=OuterRef("number"),
        started_at__lt=OuterRef("ended_at"),
        ended_at__gt=OuterRef("started_at"),
    )
    ended = apps.get_model("jobs", "Job").objects.filter(
        origin="discovered", kind="managed", ended_at__isnull=False, sought_until=None
    )
    for job in ended.filter(pk__in=attempts.filter(Exists(at_once)).values("job")).defer("spec_text"):
        for position, own in enumerate(one_after_another(job.attempts.order_by("started_at", "number"))):
            task = job.tasks.create(
                position=position,
                name=f"task {position + 1}",
                state=job.state,
                team_id=job.team_id,
                cost_owner_id=job.cost_owner_id,
                owner_is_known=True,
            )
            attempts.filter(pk__in=[attempt.pk for attempt in own]).update(task=task)


def one_after_another(attempts):
    """The fewest runs of attempts that do not overlap."""
    runs = []
    for attempt in attempts:
        for run in runs:
            if run[-1].ended_at <= attempt.started_at:
                run.append(attempt)
                break
        else:
            runs.append([attempt])
    return runs


class Migration(migrations.Migration):
    dependencies = [("jobs", "0013_tasks")]

    operations = [migrations.RunPython(split_ended_groups)]
