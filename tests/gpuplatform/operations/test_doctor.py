"""Every address here is a server of the test's own, or a port that it holds and does not listen on."""

import io
import socket
import time
from contextlib import suppress
from datetime import timedelta

import pytest
from cryptography.fernet import Fernet
from django.core.management import CommandError, call_command
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone
from oidc_provider_mock import run_server_in_thread

from gpuplatform.core.models import Heartbeat
from jobs.catalog.models import Cluster, PriceList
from jobs.catalog.sites import set_providers
from jobs.kueue.models import KubernetesAccess
from jobs.sky_launch.protocol import PROBE_NAME, PROBE_REPORT
from reaper.models import PrometheusServer
from tests.support.kueue import call_body, post, task
from tests.support.organisation import make_job
from tests.support.prometheus import dcgm_labels, load_history, prometheus

pytestmark = pytest.mark.django_db


@pytest.fixture
def dead_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def doctor(*names):
    """Its lines, with single spaces. It fails exactly when one of them does."""
    out, has_passed = io.StringIO(), False
    with suppress(CommandError):
        call_command("doctor", *names, stdout=out)
        has_passed = True
    assert has_passed == ("FAILED" not in out.getvalue())
    return [" ".join(line.split()) for line in out.getvalue().splitlines()]


def test_what_is_not_configured_is_off_and_one_failure_hides_no_other_check(org, settings, dead_port):
    settings.REDIS_URL = f"redis://127.0.0.1:{dead_port}/0"
    settings.EMAIL_HOST = settings.OIDC_ISSUER = ""
    assert {line.split()[1]: line.split()[0] for line in doctor()} == {
        "database": "ok",
        "migrations": "ok",
        "redis": "FAILED",
        "disk": "ok",
        "keys": "ok",
        "loops": "warning",
        "skypilot": "off",
        "providers": "ok",
        "kubernetes": "off",
        "prometheus": "off",
        "email": "off",
        "webhooks": "off",
        "oidc": "off",
    }


def test_an_unknown_check_is_refused():
    with pytest.raises(CommandError, match="Choose from: database"):
        call_command("doctor", "databse")


def test_a_database_that_is_behind_or_ahead():
    MigrationRecorder.Migration.objects.filter(app="jobs").delete()
    assert "Run `gpuplatform prepare`" in doctor("migrations")[0]
    MigrationRecorder.Migration.objects.create(app="jobs", name="from_the_future")
    assert "from a newer version" in doctor("migrations")[0]


def test_wrong_keys_and_an_unfinished_rotation(org, settings):
    make_job(org.engineer, org.ranking, spec_text="run: true")
    settings.ENCRYPTION_KEYS = [Fernet.generate_key().decode(), *settings.ENCRYPTION_KEYS]
    assert doctor("keys")[0].startswith("warning keys A rotation is unfinished")
    settings.ENCRYPTION_KEYS = settings.ENCRYPTION_KEYS[:1]
    assert doctor("keys")[0].startswith("FAILED keys jobs.Job.spec_text was encrypted with a key")


def test_a_stalled_loop_is_named():
    Heartbeat.objects.create(loop="reaper.tasks.sweep", beat_at=timezone.now() - timedelta(hours=2))
    assert doctor("loops")[0].startswith("FAILED loops Stalled: reaper.tasks.sweep (last round 2 hours ago).")


def test_without_the_local_runner_jobs_need_skypilot_and_a_provider(settings):
    settings.LISTEN_HOST = ""
    skypilot, providers = doctor("skypilot", "providers")
    assert skypilot.startswith("FAILED skypilot No job can run")
    assert providers.startswith("FAILED providers Jobs have nowhere to run")


def test_prices_that_are_fresh_old_and_missing():
    Cluster.objects.create(name="lab", infra="slurm/lab").gpu_types.create(accelerator="L4")
    set_providers(["aws", "gcp", "azure", "lab"])
    for cloud, days in (("aws", 1), ("gcp", 9)):
        PriceList.objects.create(cloud=cloud, loaded_at=timezone.now() - timedelta(days=days))
    assert [line.partition(".")[0] for line in doctor("providers")] == [
        "ok providers The prices of aws are 1 day old",
        "warning providers The prices of gcp are 1 week, 2 days old",
        "FAILED providers azure has no prices",
        "warning providers lab has no rate for L4",
        "warning providers aws has no `zone_ids` for any region, so spot there is billed at an estimate",
    ]


def test_skypilot_with_our_policy_with_a_stale_token_and_with_none(scripted, monkeypatch):
    import sky

    health = {"version": sky.__version__}
    monkeypatch.setattr(scripted.RequestHandlerClass, "do_GET", lambda handler: handler.reply(200, health))

    def with_policy(setup=None, **headers):
        call = call_body(task(name=PROBE_NAME), kind="validate", **(setup or {"has_plugin": True}))
        refusal = post(call, **headers)
        message = refusal.text + PROBE_REPORT + '{"mode": "enforce", "places": []}'
        scripted.instead["/validate"] = lambda handler: handler.reply(400, {"detail": {"message": message}})
        return doctor("skypilot")

    assert doctor("skypilot")[1].startswith("warning skypilot It has no admin policy of ours")
    assert with_policy() == [
        f"ok skypilot SkyPilot {sky.__version__} answers.",
        "ok skypilot Its admin policy reaches this platform.",
    ]
    *_, plugin, jobs, serve = with_policy({"separate_controllers": ["jobs", "serve"]})
    assert plugin.startswith("warning skypilot It lacks our plugin")
    assert "jobs.controller.consolidation_mode" in jobs
    assert "serve.controller.consolidation_mode" in serve
    health["version"] = "0.9.3"
    version, policy = with_policy(Authorization="Bearer stale")
    assert version.startswith("warning skypilot The server runs SkyPilot 0.9.3")
    assert policy.startswith("FAILED skypilot")
    assert "does not accept this SkyPilot server's token" in policy


@pytest.mark.parametrize(("token", "advice"), [("", "It wants a service account's"), ("old", "has expired")])
def test_a_missing_token_and_an_expired_one_read_differently(scripted, settings, monkeypatch, token, advice):
    settings.SKYPILOT_SERVICE_ACCOUNT_TOKEN = token
    monkeypatch.setattr(scripted.RequestHandlerClass, "do_GET", lambda handler: handler.reply(401, {}))
    assert advice in doctor("skypilot")[0]


def test_a_cluster_without_access_or_with_a_broken_file(tmp_path):
    cluster = Cluster.objects.create(name="prod", infra="k8s/prod", kueue=True)
    assert doctor("kubernetes")[0].startswith("warning kubernetes prod has no kubeconfig")
    KubernetesAccess.objects.create(cluster=cluster, kubeconfig=tmp_path / "missing")
    assert "is no readable kubeconfig with the context prod" in doctor("kubernetes")[0]


def test_a_real_prometheus_with_and_without_a_clusters_series(org, settings, tmp_path):
    load_history(tmp_path, [("DCGM_FI_DEV_GPU_UTIL", dcgm_labels("pod"), [(time.time() - 5, 90)])])
    PrometheusServer.objects.create(cluster=org.local, labels={"cluster": "other"})
    with prometheus(tmp_path) as settings.PROMETHEUS_URL:
        whole, power, of_cluster = doctor("prometheus")
    assert power.startswith("warning prometheus PROMETHEUS_URL has no DCGM_FI_DEV_POWER_USAGE")
    assert whole == "ok prometheus PROMETHEUS_URL has 1 series of DCGM_FI_DEV_GPU_UTIL."
    assert of_cluster.startswith("warning prometheus The Prometheus of local has no DCGM")


def test_a_kubernetes_provider_without_a_prometheus_is_named():
    Cluster.objects.create(name="prod", infra="k8s/prod")
    set_providers(["prod"])
    (line,) = doctor("prometheus")
    assert line.startswith("warning prometheus GPU use on prod is not read")


def test_a_real_mail_server_is_greeted_and_gets_no_mail(mail_server, settings):
    assert doctor("email")[0].startswith("ok email")
    assert mail_server.messages == []
    settings.EMAIL_USE_TLS = True
    assert "STARTTLS extension not supported" in doctor("email")[0]


def test_a_real_identity_provider(settings):
    with run_server_in_thread() as server:
        settings.OIDC_ISSUER = f"http://localhost:{server.server_port}"
        assert doctor("oidc")[0].startswith("ok oidc")
        settings.OIDC_ISSUER += "/wrong"
        assert doctor("oidc")[0].startswith("FAILED oidc")


@pytest.mark.parametrize(
    ("check", "variable"),
    [("skypilot", "SKYPILOT_API_SERVER_ENDPOINT"), ("prometheus", "PROMETHEUS_URL"), ("oidc", "OIDC_ISSUER")],
)
def test_a_server_that_is_down_is_named_by_its_variable(settings, dead_port, check, variable):
    setattr(settings, variable, f"http://user:s3cret@127.0.0.1:{dead_port}")
    (line,) = doctor(check)
    assert line.startswith(f"FAILED {check}")
    assert variable in line
    assert "s3cret" not in line
