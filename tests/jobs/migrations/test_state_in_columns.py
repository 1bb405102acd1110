from datetime import UTC, datetime, timedelta

from django.db import connection
from django.db.migrations.executor import MigrationExecutor

THEN = datetime(2026, 3, 14, 9, tzinfo=UTC)


def migrate_to(name):
    targets = [("gpuplatform", "0001_initial"), ("jobs", name)]
    return MigrationExecutor(connection).migrate(targets).apps


def test_holds_the_first_seal_and_discoverys_cursor_survive(db):
    with connection.cursor() as cursor:  # The test's rollback brings the usual tables back.
        cursor.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    old = migrate_to("0002_stuck_jobs")
    held = "Held by the budget policy. It is used up, says the other policy."
    for state, detail in [("queued", held), ("queued", "Waiting its turn."), ("failed", held)]:
        old.get_model("jobs.Job").objects.create(name="train", state=state, detail=detail)
    for action, days in [("job.stop", -1), ("sky_policy.start", 1), ("sky_policy.start", 0)]:
        old.get_model("accounts.AuditEvent").objects.create(action=action, at=THEN + timedelta(days=days))
    for loop in ("discovery of 0123456789abcdef", "jobs.tasks.sweep"):
        old.get_model("gpuplatform.Heartbeat").objects.create(loop=loop, beat_at=THEN)
    connection.check_constraints()

    new = migrate_to("0003_state_in_columns")

    assert [job.held_by for job in new.get_model("jobs.Job").objects.order_by("id")] == ["budget", "", ""]
    assert new.get_model("jobs.FirstSeal").objects.get().issued_at == THEN
    cursor = new.get_model("jobs.DiscoveryCursor").objects.get()
    assert (cursor.server, cursor.caught_up_at) == ("0123456789abcdef", THEN)
    assert new.get_model("gpuplatform.Heartbeat").objects.get().loop == "jobs.tasks.sweep"
