from importlib import import_module

from django.apps import apps
from django.db import connection

from gpuplatform.notifications.models import Channel, Notification
from gpuplatform.notifications.outbox import listeners
from tests.gpuplatform.notifications.support import tell


def migration(name):
    return import_module(f"gpuplatform.notifications.migrations.{name}")


def test_stored_slack_channels_are_numbered(db):
    for kind in ("slack", "webhook", "slack"):
        Channel.objects.create(kind=kind, url="https://hooks.example.com/gpu")
    migration("0004_channel_name").number_slack_channels(apps, None)
    assert [channel.name for channel in Channel.objects.order_by("pk")] == ["Unnamed 1", "", "Unnamed 2"]


def test_stored_slack_channels_keep_their_alerts_and_get_no_job_events(db):
    for kind in ("slack", "webhook"):
        Channel.objects.create(
            kind=kind, url="https://hooks.example.com/gpu", events=["budget.threshold_reached"]
        )
    migration("0005_job_events").list_slack_events(apps, None)
    for kind in (
        "reaper.warned",
        "reaper.stopped",
        "reaper.hung",
        "budget.used_up",
        "budget.stopping_jobs",
        "retention.unsettled",
    ):
        assert [channel.kind for channel in listeners(kind, None)] == ["slack"]
    for kind in ("job.succeeded", "job.failed", "job.cancelled", "job.approval_requested", "digest.weekly"):
        assert not listeners(kind, None)


def test_a_stored_message_about_one_job_gets_its_id(db):
    expected = {"/jobs/741/": 741, "/jobs/?state=stuck": None, "/costs/budgets/3/": None}
    for path in expected:
        tell(path=path)
    Notification.objects.update(job_id=None)
    connection.cursor().execute(migration("0002_notification_job_id").FILL_FROM_PATH)
    assert dict(Notification.objects.values_list("path", "job_id")) == expected
