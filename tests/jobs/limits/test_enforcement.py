from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from gpuplatform.notifications.models import InboxItem
from jobs.limits.enforcement import enforce
from jobs.limits.raising import raise_limits
from jobs.models import Job, Kind
from jobs.states import State
from jobs.workers.reconcile import stops_due
from tests.support.organisation import api_as, make_attempt, make_job, make_task

START = timezone.now() - timedelta(days=30)


def hours(count):
    return timedelta(hours=count)


def running(org, **fields):
    return make_job(org.engineer, org.ranking, backend="skypilot", **fields)


def at(hour, job):
    enforce(START + hours(hour))
    job.refresh_from_db()
    return job.stop_detail


def warnings_to(user):
    return [item.notification.body for item in InboxItem.objects.filter(user=user).order_by("pk")]


def test_a_recovery_resets_nothing_and_waiting_uses_up_nothing(org):
    job = running(org, max_duration=hours(10), created_at=START - hours(100))
    make_attempt(job, START, hours=6)
    assert not at(50, job)
    make_attempt(job, START + hours(50))
    assert not at(53.99, job)
    assert at(54, job) == "Stopped at its max_duration of 10h."
    shown = api_as(org.engineer).get(f"/api/v1/jobs/{job.pk}/").json()
    assert [shown[key] for key in ("state", "stop_reason", "max_duration", "max_cost")] == [
        "stopping", "limit", "10h", None,
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("limit", "hour", "reason"),
    [
        ({"max_duration": hours(10)}, 10, "Stopped at its max_duration of 10h."),
        ({"max_duration": hours(10), "max_cost": 30}, 7, "Stopped at its max_cost of $30.00."),
    ],
)
def test_tasks_that_run_at_once_share_the_time_and_add_their_costs(org, limit, hour, reason):
    job = running(org, **limit)
    for name, start, length in (("trainer", 0, 4), ("reader", 1, 1), ("judge", 2, None)):
        make_attempt(job, START + hours(start), hours=length, task=make_task(job, name, org.ranking))
    assert not at(hour - 0.01, job)
    assert at(hour, job) == reason


def test_the_owner_is_warned_once_and_again_after_a_raise(org, django_assert_num_queries):
    job = running(org, max_duration=hours(10))
    make_attempt(job, START)
    at(8.9, job)
    assert warnings_to(org.engineer) == []
    at(9, job)
    with django_assert_num_queries(3):
        enforce(START + hours(9.5))
    [warning] = warnings_to(org.engineer)
    assert warning.startswith("It reaches its max_duration of 10h in about 1h,")
    raise_limits(job.pk, org.engineer, {"max_duration": hours(20)})
    assert not at(19, job)
    assert "max_duration of 20h in about 1h," in warnings_to(org.engineer)[1]


def test_a_dear_job_is_warned_a_quarter_of_an_hour_ahead(org):
    job = running(org, max_cost=2000)
    make_attempt(job, START, usd_per_hour="2000")
    at(0.75, job)
    assert warnings_to(org.engineer)[0].startswith("It reaches its max_cost of $2,000.00 in about 15m,")


def test_machines_without_a_price_count_at_the_quote(org):
    job = running(org, max_cost=30, quoted_usd_per_hour=Decimal(10))
    make_attempt(job, START, usd_per_hour=None)
    assert not at(2.9, job)
    assert "max_cost of $30.00" in at(3, job)


def test_an_unknown_price_is_not_free(org):
    job, timed = running(org, max_cost=30), running(org, max_duration=hours(9))
    for each in (job, timed):
        make_attempt(each, START, usd_per_hour=None)
    assert not at(0.1, job)
    assert "have no price" in warnings_to(org.engineer)[0]
    assert "have no price" in at(0.5, job)
    assert not at(0.5, timed)


@pytest.mark.parametrize("fields", [{}, {"max_duration": hours(1), "is_replica": True}])
def test_a_job_without_a_limit_and_a_replica_run_on(org, fields):
    job = running(org, **fields)
    make_attempt(job, START)
    assert not at(700, job)


def test_a_second_down_does_not_cut_a_cluster_s_time_to_save(org):
    now = timezone.now()
    fields = {"kind": Kind.CLUSTER, "state": State.STOPPING, "stop_requested_at": now, "remote_id": "1"}
    limited, plain = running(org, max_cost=1, **fields), running(org, **fields)
    assert set(stops_due()) == {limited, plain}
    Job.objects.update(stop_sent_at=now - timedelta(seconds=61))
    assert set(stops_due()) == {plain}
    Job.objects.update(stop_sent_at=now - timedelta(seconds=121))
    assert set(stops_due()) == {limited, plain}
