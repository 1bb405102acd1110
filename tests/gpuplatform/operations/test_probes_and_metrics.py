import subprocess
from datetime import timedelta

import pytest
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from gpuplatform.core.models import Heartbeat
from gpuplatform.notifications.models import Delivery, Notification
from jobs.catalog.models import PriceList
from jobs.states import State
from tests.support.needs import program
from tests.support.organisation import make_attempt, make_job

BEARER = {"Authorization": "Bearer for-prometheus"}


def test_probes_answer_to_any_host_name_and_pages_do_not(db, client):
    statuses = [
        client.get(path, headers={"Host": "pod:8000"}).status_code for path in ("/healthz", "/readyz", "/")
    ]
    assert statuses == [200, 200, 400]


def test_it_is_alive_but_not_ready_while_a_migration_is_missing(db, client):
    MigrationRecorder.Migration.objects.filter(app="jobs").delete()
    assert client.get("/healthz").status_code == 200
    reply = client.get("/readyz")
    assert (reply.status_code, "gpuplatform prepare" in reply.text) == (503, True)


def test_metrics_need_their_own_token(org, client, settings):
    client.force_login(org.admin)
    settings.METRICS_TOKEN = ""
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404
    settings.METRICS_TOKEN = "for-prometheus"
    for shown in ({}, {"Authorization": "Bearer é"}, {"Authorization": "for-prometheus"}):
        assert client.get("/metrics", headers=shown).status_code == 401
    assert client.get("/metrics", headers=BEARER).status_code == 200


def test_metrics_say_what_the_database_holds_and_pass_promtool(org, client, settings):
    settings.METRICS_TOKEN = "for-prometheus"
    hour_ago = timezone.now() - timedelta(hours=1)
    make_job(org.engineer, org.ranking, State.QUEUED, created_at=hour_ago)
    for gpus in (2, 4):
        job = make_job(org.engineer, org.ranking, gpus=gpus, remote_id=str(gpus), observed_at=hour_ago)
        make_attempt(job, hour_ago, provider='a "b"')
    make_attempt(make_job(org.engineer, org.ranking, State.SUCCEEDED), hour_ago, hours=0.5)
    Delivery.objects.create(
        notification=Notification.objects.create(key="k"), user=org.lead, queued_at=hour_ago
    )
    Heartbeat.objects.create(loop="jobs.tasks.sweep", beat_at=hour_ago)
    PriceList.objects.create(cloud="aws", loaded_at=hour_ago)

    text = client.get("/metrics", headers=BEARER).text
    check = subprocess.run(
        [program("promtool"), "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert (check.returncode, check.stdout + check.stderr) == (0, "")
    values = {
        (sample.name.removeprefix("gpuplatform_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    an_hour = pytest.approx(3600, abs=300)
    expected = {
        ("jobs", "queued"): 1,
        ("jobs", "running"): 2,
        ("jobs", "stopping"): 0,
        ("gpus_in_use", 'a "b"'): 6,
        ("oldest_queued_job_age_seconds",): an_hour,
        ("oldest_observation_age_seconds",): an_hour,
        ("unposted_attempts",): 1,
        ("deliveries_pending",): 1,
        ("oldest_delivery_age_seconds",): an_hour,
        ("loop_stalled", "jobs.tasks.sweep"): 1,
        ("loop_stalled", "reaper.tasks.sweep"): 0,
        ("loop_last_round_timestamp_seconds", "jobs.tasks.sweep"): hour_ago.timestamp(),
        ("prices_loaded_timestamp_seconds", "aws"): hour_ago.timestamp(),
    }
    assert {key: values[key] for key in expected} == expected
