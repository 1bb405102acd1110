from django.core.management import call_command
from django.db import connection

from gpuplatform.notifications.models import Notification
from tests.gpuplatform.notifications.support import tell


def test_a_stored_message_about_one_job_gets_its_id(db):
    expected = {"/jobs/741/": 741, "/jobs/?state=stuck": None, "/costs/budgets/3/": None}
    for path in expected:
        tell(path=path)
    connection.check_constraints()  # PostgreSQL alters no table whose checks are pending.
    call_command("migrate", "notifications", "0001", verbosity=0)
    call_command("migrate", verbosity=0)
    assert dict(Notification.objects.values_list("path", "job_id")) == expected
