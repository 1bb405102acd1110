"""Jobs that the rule spares."""

import time_machine

from jobs.dev import lifetime
from tests.support.gpus import at, gpu_job, is_stopped, sweep_at, told, watch_of
from tests.support.organisation import api_as


def test_an_older_job_is_only_warned_and_under_the_rules_gets_a_new_warning_and_grace(org, client):
    job = gpu_job(org, 0, predates_platform=True)
    sweep_at(90, 105, 150)
    assert (is_stopped(job), watch_of(job).exemption) == (False, "predates")
    assert "will not be stopped" in told(org.engineer, "reaper.warned")[0].body

    route = f"/reaper/jobs/{job.pk}/put-under-rules/"
    assert api_as(org.lead).post(f"/api/v1{route}").status_code == 403
    assert api_as(org.other_engineer).post(f"/api/v1{route}").status_code == 404
    client.force_login(org.engineer)
    assert route in client.get(f"/reaper/jobs/{job.pk}/panel/").text
    client.post(route)
    sweep_at(151, 165)
    assert not is_stopped(job)
    sweep_at(166)
    assert is_stopped(job)


def test_an_older_dev_environment_outlives_its_lifetime_and_under_the_rules_gets_a_whole_one(org):
    older = {"predates_platform": True, "origin": "discovered", "backend": "skypilot", "started_at": at(0)}
    job = gpu_job(org, is_dev=True, **older)

    def enforce_at(*hours):
        for hour in hours:
            with time_machine.travel(at(hour * 60), tick=False):
                lifetime.enforce(at(hour * 60))

    enforce_at(0, 11.5, 12, 30)
    [message] = told(org.engineer, "job.expiring")
    assert ("is not ended" in message.body, is_stopped(job)) == (True, False)

    assert api_as(org.admin).post(f"/api/v1/reaper/jobs/{job.pk}/put-under-rules/").status_code == 200
    enforce_at(31, 42.5)
    assert (len(told(org.engineer, "job.expiring")), is_stopped(job)) == (2, False)
    enforce_at(43)
    assert is_stopped(job)


def test_an_idle_replica_is_listed_and_never_stopped(org):
    job = gpu_job(org, 0, is_replica=True)
    sweep_at(90, 105, 150)
    assert (is_stopped(job), watch_of(job).condition, watch_of(job).exemption) == (False, "idle", "replica")
