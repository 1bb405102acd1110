from django.core.management import call_command
from django.db import connection

from gpuplatform.notifications.models import Channel, Notification
from tests.gpuplatform.notifications.support import tell


def migrate_again():
    connection.check_constraints()  # PostgreSQL alters no table whose checks are pending.
    call_command("migrate", "notifications", "0001", verbosity=0)
    call_command("migrate", verbosity=0)


def test_stored_slack_channels_are_numbered(db):
    for kind in ("slack", "webhook", "slack"):
        Channel.objects.create(kind=kind, url="https://hooks.example.com/gpu")
    migrate_again()
    assert [channel.name for channel in Channel.objects.order_by("pk")] == ["Unnamed 1", "", "Unnamed 2"]


def test_a_stored_message_about_one_job_gets_its_id(db):
    expected = {"/jobs/741/": 741, "/jobs/?state=stuck": None, "/costs/budgets/3/": None}
    for path in expected:
        tell(path=path)
    migrate_again()
    assert dict(Notification.objects.values_list("path", "job_id")) == expected
