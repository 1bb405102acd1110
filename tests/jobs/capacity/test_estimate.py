from datetime import timedelta
from decimal import Decimal

from django.utils import timezone

from jobs.capacity.estimate import HANDOVER, wait_of
from jobs.states import State
from tests.support.capacity import holds, read, waits
from tests.support.organisation import make_attempt, make_job

HOUR = timedelta(hours=1)


def hours(length, handovers=1):
    return round((length - handovers * HANDOVER) / HOUR, 2)


def ran_before(org, *lengths):
    for number, length in enumerate(lengths):
        job = make_job(org.engineer, org.ranking, State.SUCCEEDED, name=f"train-{number}", gpus=8)
        make_attempt(job, timezone.now() - 48 * HOUR, hours=length)


def test_the_line_is_the_clusters_queue_and_then_our_backlog_each_by_priority_and_age(org):
    backlog = waits(org, 1, State.QUEUED)
    urgent = waits(org, 1, State.QUEUED, priority="interactive")
    lowest, usual = waits(org, 1, priority="lowest"), waits(org, 1)
    elsewhere = [waits(org, 1, site="aws"), waits(org, 1, State.QUEUED, held_by="approval"), holds(org, 1)]

    assert [wait_of(job).place for job in (usual, lowest, urgent, backlog)] == [1, 2, 3, 4]
    assert wait_of(usual).length == 4
    assert [wait_of(job) for job in elsewhere] == [None] * 3


def test_limits_bound_the_wait_through_the_jobs_before_it(org):
    holds(org, 4, max_duration=3 * HOUR)
    holds(org, 4, max_cost=Decimal(12))  # at $3 an hour
    first, second, third = waits(org, 4, max_duration=5 * HOUR), waits(org, 8), waits(org, 1)
    read(0)

    assert hours(wait_of(first).at_most) == 2
    assert hours(wait_of(second).at_most, handovers=2) == 7
    assert (wait_of(third).at_most, wait_of(first).usually) == (None, None)


def test_gpus_that_are_held_outside_or_may_be_on_other_nodes_promise_nothing(org):
    holds(org, 8, max_duration=2 * HOUR)
    read(0, 0)
    small, whole_node = waits(org, 1, max_duration=HOUR), waits(org, 8)

    assert hours(wait_of(small).at_most) == 1
    assert wait_of(whole_node).at_most is None


def test_history_needs_three_like_runs_that_lasted_longer(org):
    holds(org, 8)
    job = waits(org, 8)
    read(0)
    ran_before(org, 0.5, 2, 3)
    assert wait_of(job).usually is None

    ran_before(org, 9)
    assert (hours(wait_of(job).usually), wait_of(job).at_most) == (2, None)


def test_the_jobs_page_gives_its_place_and_only_an_estimate_that_it_has(org, client):
    holds(org, 8, max_duration=3 * HOUR)
    job = waits(org, 8)
    client.force_login(org.engineer)

    def page():
        return client.get(job.get_absolute_url()).text.replace("\xa0", " ")

    assert "Place 1 of 1" in page()
    assert "no estimate, as what is free there is not known" in page()
    read(0)
    assert "within 2 hours, 15 minutes" in page()
    read(0, 8)
    assert "That is enough for it" in page()
