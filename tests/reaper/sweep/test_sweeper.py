from decimal import Decimal

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext

from gpuplatform.accounts.models import AuditEvent
from gpuplatform.core.problems import Refusal
from gpuplatform.notifications.models import InboxItem
from jobs.lifecycle.transition import change_state, locked
from jobs.models import Job
from jobs.states import State
from reaper.models import Alarm, ReaperSettings, TeamRule, Watch
from reaper.readings.collect import Collected
from reaper.sweep import actions
from tests.support.gpus import START, at, gpu_job, is_stopped, sweep_at, told, watch_of
from tests.support.organisation import api_as, make_attempt


def test_an_idle_job_is_warned_once_measured_again_and_stopped_with_its_evidence(org):
    job, busy = gpu_job(org, 0, 4), gpu_job(org, 80)
    sweep_at(89)
    assert watch_of(job).warned_at is None
    sweep_at(90, 91, 104)
    [warning] = told(org.engineer, "reaper.warned")
    assert "$6.00 an hour" in warning.body
    assert "stopped at 10:45 UTC" in warning.body
    assert not is_stopped(job)

    sweep_at(105, 106)
    assert is_stopped(job)
    assert not is_stopped(busy)
    assert (job.state, job.stop_reason, job.idle_stop.usd_per_hour) == (State.STOPPING, "idle", 6)
    assert len(told(org.engineer, "reaper.stopped")) == 1
    for action in ("reaper.warn", "reaper.stop"):
        evidence = AuditEvent.objects.get(action=action).detail["evidence"]
        assert [(gpu["mean"], gpu["readings"]) for gpu in evidence["gpus"]] == [(0, 61), (4, 61)]


def test_a_stop_is_one_item_in_the_inbox(org):
    job = gpu_job(org, 0)
    sweep_at(90, 105)
    change_state(locked(job.pk), State.CANCELLED)
    items = org.engineer.inbox.order_by("pk").values_list("notification__kind", "notification__job_id")
    assert list(items) == [("reaper.warned", job.pk), ("reaper.stopped", job.pk)]


def test_the_grace_starts_when_the_warning_goes_out_however_long_it_was_idle(org):
    job = gpu_job(org, 0)
    sweep_at(160, 161)
    assert (watch_of(job).warned_at, watch_of(job).stop_at) == (at(160), at(175))
    assert not is_stopped(job)


def test_busy_again_lifts_the_warning(org):
    job = gpu_job(org, lambda m: 90 if m > 98 else 0)
    sweep_at(90, 105)
    assert watch_of(job).warned_at is None
    assert not is_stopped(job)
    assert "warning is lifted" in job.events.last().message


def test_an_underused_job_is_listed_with_its_waste_told_of_once_and_never_stopped(org, client):
    job = gpu_job(org, lambda m: 100 if m % 20 == 5 else 0, minutes=300)
    sweep_at(90, 91, 105, 106, 200, 300)
    assert (watch_of(job).warned_at, is_stopped(job)) == (None, False)
    [message] = told(org.engineer, "reaper.underused")
    assert "work in 5% of the GPU time. It wastes $2.85 an hour." in message.body
    [listed] = api_as(org.lead).get("/api/v1/reaper/idle/?condition=underused").json()["results"]
    assert (listed["job_id"], listed["wasted_usd_per_hour"]) == (job.pk, "2.85")
    client.force_login(org.lead)
    assert 'id="underused-table"' in client.get("/reaper/").text


def test_a_job_that_ends_or_begins_its_work_or_is_exempt_is_not_told_of_underuse(org):
    jobs = [
        gpu_job(org, lambda m: 90 if m < 40 else 0),
        gpu_job(org, lambda m: 90 if m > 88 else 0),
        gpu_job(org, lambda m: 100 if m % 20 == 5 else 0, is_dev=True),
    ]
    sweep_at(90)
    assert {watch_of(job).condition for job in jobs} == {"underused"}
    assert not InboxItem.objects.exists()


def test_a_hung_job_is_told_of_once_for_each_attempt_and_never_stopped(org):
    job = gpu_job(org, 100, 100, power=19, minutes=300)
    sweep_at(90, 91, 150)
    [message] = told(org.engineer, "reaper.hung")
    assert "It wastes $6.00 an hour." in message.body
    job.attempts.update(ended_at=at(160))
    make_attempt(job, at(170))
    sweep_at(260, 300)
    assert (len(told(org.engineer, "reaper.hung")), is_stopped(job)) == (2, False)


def test_readings_that_end_in_the_grace_stop_nothing(org):
    job = gpu_job(org, 0, minutes=95)
    sweep_at(90, 105, 160)
    assert (watch_of(job).condition, is_stopped(job)) == ("unknown", False)


def test_the_clock_starts_again_with_each_attempt(org):
    job = gpu_job(org, 0, minutes=220)
    sweep_at(90)
    job.attempts.update(ended_at=at(95))
    make_attempt(job, at(100))
    sweep_at(105, 189)
    assert watch_of(job).warned_at is None
    sweep_at(190, 205)
    assert is_stopped(job)


def test_a_job_snoozed_for_four_hours_is_left_alone_and_then_warned_afresh(org):
    job = gpu_job(org, 0, minutes=360)
    sweep_at(90)
    with time_machine.travel(at(100), tick=False):
        actions.snooze(job, org.engineer, 4, "waiting for data")
    sweep_at(105, 200, 339)
    assert (watch_of(job).warned_at, is_stopped(job)) == (None, False)
    detail = AuditEvent.objects.get(action="reaper.snooze").detail
    assert (detail["reason"], detail["evidence"]["condition"]) == ("waiting for data", "idle")
    sweep_at(340)
    assert not is_stopped(job)
    sweep_at(355)
    assert is_stopped(job)


def test_a_snooze_that_comes_while_the_sweep_runs_wins(org):
    job = gpu_job(org, 0)
    sweep_at(90)
    seen = watch_of(job).warned_at
    actions.snooze(job, org.engineer, 1, "just in time")
    assert not actions.reap([job.attempts.get()], seen)
    assert not is_stopped(job)


@pytest.mark.parametrize("change", ["recovery", "rule"])
def test_a_recovery_or_a_milder_rule_that_comes_while_the_sweep_runs_wins(org, monkeypatch, change):
    job = gpu_job(org, 0)
    sweep_at(90)

    def slow_collect(subjects, now):
        if change == "rule":
            ReaperSettings.objects.update(mode="warn")
        else:
            job.attempts.update(ended_at=at(104))
            make_attempt(job, at(105))
        return Collected()

    monkeypatch.setattr("reaper.sweep.sweeper.collect", slow_collect)
    sweep_at(105)
    assert not is_stopped(job)


@pytest.mark.parametrize("meanwhile", [90, None], ids=["at work", "no readings"])
def test_a_warning_from_before_an_outage_does_not_cover_a_later_idle_spell(org, meanwhile):
    job = gpu_job(org, lambda m: meanwhile if 95 < m < 200 else 0, minutes=300)
    always_idle = gpu_job(org, 0, minutes=300)
    sweep_at(90, 270, 271, 285)
    assert (is_stopped(job), is_stopped(always_idle)) == (False, True)
    assert watch_of(job).warned_at == at(271)
    sweep_at(286)
    assert is_stopped(job)


@pytest.mark.parametrize("hours", [0, -1, 24.5, float("nan"), float("inf")])
def test_a_snooze_is_limited(org, hours):
    with pytest.raises(Refusal, match="at most 24 hours"):
        actions.snooze(gpu_job(org), org.engineer, hours, "for ever")


def test_dev_environments_and_cpu_jobs_are_exempt_and_emergencies_only_warned(org):
    dev = gpu_job(org, 0, is_dev=True, expires_at=at(120))
    cpu = gpu_job(org, gpus=0)
    emergency = gpu_job(org, 0, priority="emergency")
    sweep_at(90, 119)
    assert not any(map(is_stopped, [dev, cpu, emergency]))
    assert watch_of(dev).warned_at is None
    assert not Watch.objects.filter(job=cpu).exists()
    [warning] = told(org.engineer, "reaper.warned")
    assert "will not be stopped" in warning.body

    sweep_at(121, 136)
    assert (is_stopped(dev), is_stopped(emergency)) == (True, False)


def test_a_team_overrides_part_of_the_rule(org):
    ReaperSettings.objects.create(id=1, threshold=50)
    TeamRule.objects.create(team=org.vision, window_minutes=10)
    ours, theirs = gpu_job(org, 30), gpu_job(org, 30, user=org.other_engineer, owner=org.detection)
    sweep_at(40, 55)
    assert (is_stopped(ours), is_stopped(theirs)) == (False, True)


def test_going_from_warn_to_stop_gives_a_new_warning_first(org):
    ReaperSettings.objects.create(id=1, mode="warn")
    job = gpu_job(org, 0)
    sweep_at(90, 130)
    ReaperSettings.objects.update(mode="stop")
    sweep_at(131)
    assert (watch_of(job).stop_at, is_stopped(job)) == (at(146), False)


def test_a_sweep_stops_no_more_than_its_cap_and_tells_admins(org):
    ReaperSettings.objects.create(id=1, max_stops_per_sweep=2)
    jobs = [gpu_job(org, *[2] * count) for count in (1, 3, 2)]
    sweep_at(90, 105)
    assert list(map(is_stopped, jobs)) == [False, True, True]
    assert "3 idle jobs were due" in told(org.admin, "reaper.hold")[0].body
    sweep_at(106)
    assert is_stopped(jobs[0])
    assert not Alarm.objects.exists()


def test_a_second_schedulers_sweeps_do_not_raise_the_cap(org):
    ReaperSettings.objects.create(id=1, max_stops_per_sweep=2)
    jobs = [gpu_job(org, 2) for _ in range(5)]
    sweep_at(90)
    stopped = []
    for minute in (105, 105.5, 106, 106.5):
        sweep_at(minute)
        stopped.append(sum(map(is_stopped, jobs)))
    assert stopped == [2, 2, 4, 4]
    assert "3 idle jobs were due" in Alarm.objects.get().message


def test_a_cluster_that_reads_zero_at_once_is_braked_and_others_are_not(org):
    def goes_dark(m):
        return 90 if m < 40 else 0

    dark = [gpu_job(org, goes_dark, attempt={"cluster": "broken"}) for _ in range(5)]
    gpu_job(org, 90, attempt={"cluster": "broken"})
    elsewhere = gpu_job(org, 0)
    sweep_at(41, 90, 105, 150)
    assert not any(is_stopped(job) or watch_of(job).warned_at for job in dark)
    assert is_stopped(elsewhere)
    [alarm] = told(org.admin, "reaper.hold")
    assert "5 of the 6 measured jobs on broken" in alarm.body


@pytest.mark.parametrize(("power", "braked"), [(12, False), (None, True), (0, True), (50, True)])
def test_idle_power_beside_zero_use_releases_the_brake(org, power, braked):
    zeros = [gpu_job(org, 0, power=power) for _ in range(5)]
    for _ in range(4):
        gpu_job(org, 90, power=80)
    sweep_at(90, 105)
    assert [is_stopped(job) for job in zeros] == [not braked] * 5
    assert Alarm.objects.exists() == braked


def test_the_brake_also_holds_a_stop_that_is_due(org):
    job = gpu_job(org, 0)
    for _ in range(4):
        gpu_job(org, lambda m: 90 if m < 100 else 0)
    sweep_at(90, 105)
    assert (watch_of(job).warned_at, watch_of(job).exemption) == (at(90), "brake")
    assert not is_stopped(job)


def test_a_job_whose_state_is_out_of_date_is_not_stopped(org):
    job = gpu_job(org, 0, backend="skypilot", observed_at=at(90))
    sweep_at(90, 105)
    assert not is_stopped(job)
    Job.objects.update(observed_at=at(106))
    sweep_at(106)
    assert is_stopped(job)


def test_waste_is_the_idle_share_of_the_rate_and_unknown_where_unpriced(org):
    partial = gpu_job(org, 90, 0, 0, 0)
    unpriced = gpu_job(org, 0, attempt={"usd_per_hour": None})
    sweep_at(90)
    assert (watch_of(partial).wasted_gpus, watch_of(partial).wasted_usd_per_hour) == (3, Decimal(9))
    assert watch_of(unpriced).wasted_usd_per_hour is None


def test_a_job_with_no_submitter_warns_its_teams_leads(org):
    job = gpu_job(org, 0)
    Job.objects.filter(pk=job.pk).update(user=None, started_at=START)
    sweep_at(90)
    assert len(told(org.lead, "reaper.warned")) == 1


def test_more_busy_jobs_cost_no_more_queries(org):
    def queries():
        sweep_at(100)
        with CaptureQueriesContext(connection) as captured:
            sweep_at(101)
        return len(captured)

    gpu_job(org, 90)
    few = queries()
    for _ in range(10):
        gpu_job(org, 90)
    assert queries() == few
