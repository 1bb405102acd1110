from datetime import UTC, datetime, timedelta

from django.db import connection
from django.db.migrations.executor import MigrationExecutor

THEN = datetime(2026, 3, 14, 9, tzinfo=UTC)


def migrate_to(name):
    targets = [("gpuplatform", "0001_initial"), ("jobs", name)]
    return MigrationExecutor(connection).migrate(targets).apps


def start_at(name):
    with connection.cursor() as cursor:  # The test's rollback brings the usual tables back.
        cursor.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return migrate_to(name)


def test_holds_the_first_seal_and_discoverys_cursor_survive(db):
    old = start_at("0002_stuck_jobs")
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


def test_jobs_from_before_the_first_discovery_are_marked(db):
    old = start_at("0004_plain_spec_layout")
    for origin, days in [("discovered", -9), ("discovered", 1), ("submitted", -20)]:
        job = old.get_model("jobs.Job").objects.create(origin=origin, created_at=THEN + timedelta(days=days))
        job.events.create(state="provisioning", at=job.created_at)
        job.events.create(message="Attempt 1 got CPUs.", at=max(THEN, job.created_at))
    old.get_model("jobs.DiscoveryCursor").objects.create(server="a", caught_up_at=THEN + timedelta(days=2))
    connection.check_constraints()

    new = migrate_to("0005_jobs_that_predate_the_platform")

    jobs = new.get_model("jobs.Job").objects.order_by("id")
    assert [job.predates_platform for job in jobs] == [True, False, False]
    assert new.get_model("jobs.DiscoveryCursor").objects.get().connected_at == THEN
