from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models

EVENTS = [
    ("budget.threshold_reached", "A budget reaches a threshold"),
    ("budget.forecast_exceeded", "The forecast passes a budget"),
    ("budget.stopping_jobs", "A budget is about to stop jobs"),
    ("reaper.warned", "A job is warned as idle"),
    ("reaper.stopped", "A job is stopped as idle"),
    ("job.approval_requested", "A job waits for approval"),
    ("job.succeeded", "A job succeeds"),
    ("job.failed", "A job fails"),
    ("job.cancelled", "A job is stopped"),
]


def list_slack_events(apps, schema_editor):
    """Slack had no choice of events. Each channel keeps what it got."""
    alerts = [event for event, _ in EVENTS if not event.startswith("job.")]
    apps.get_model("notifications", "Channel").objects.filter(kind="slack").update(events=alerts)


class Migration(migrations.Migration):
    dependencies = [("notifications", "0004_channel_name")]

    operations = [
        migrations.AlterField(
            "channel", "events", ArrayField(models.CharField(choices=EVENTS, max_length=60), default=list)
        ),
        migrations.RunPython(list_slack_events, migrations.RunPython.noop),
    ]
