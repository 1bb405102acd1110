"""Three facts move to columns: from a job's sentence, from the audit log, and from a heartbeat's name."""

import re

import django.utils.timezone
from django.db import migrations, models


def fill_held_by(apps, schema_editor):
    jobs = apps.get_model("jobs", "Job").objects
    held = jobs.filter(state="queued", detail__startswith="Held by the ")
    for job_id, detail in held.values_list("id", "detail"):
        if match := re.match(r"Held by the (.{1,100}?) policy\.", detail):
            jobs.filter(pk=job_id).update(held_by=match[1])


def fill_first_seal(apps, schema_editor):
    starts = apps.get_model("accounts", "AuditEvent").objects.filter(action="sky_policy.start")
    if first := starts.order_by("at").first():
        apps.get_model("jobs", "FirstSeal").objects.create(issued_at=first.at)


def fill_discovery_cursors(apps, schema_editor):
    heartbeats = apps.get_model("gpuplatform", "Heartbeat").objects.filter(loop__startswith="discovery of ")
    for heartbeat in heartbeats:
        apps.get_model("jobs", "DiscoveryCursor").objects.create(
            server=heartbeat.loop.removeprefix("discovery of "), caught_up_at=heartbeat.beat_at
        )
    heartbeats.delete()


class Migration(migrations.Migration):
    dependencies = [("gpuplatform", "0001_initial"), ("jobs", "0002_stuck_jobs")]

    operations = [
        migrations.AddField(
            model_name="job",
            name="held_by",
            field=models.CharField(blank=True, db_default="", default="", max_length=100),
        ),
        migrations.CreateModel(
            name="DiscoveryCursor",
            fields=[
                ("server", models.CharField(max_length=16, primary_key=True, serialize=False)),
                ("caught_up_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="FirstSeal",
            fields=[
                ("id", models.PositiveSmallIntegerField(default=1, primary_key=True, serialize=False)),
                ("issued_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.RunPython(fill_held_by),
        migrations.RunPython(fill_first_seal),
        migrations.RunPython(fill_discovery_cursors),
    ]
