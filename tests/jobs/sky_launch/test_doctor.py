import json
import time

import pytest
from django.utils.http import urlsafe_base64_encode

from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.catalog.models import Cloud
from jobs.catalog.sites import set_providers
from jobs.doctor import skypilot
from jobs.sky_launch.banners import setup_faults
from jobs.sky_launch.models import ServerSetup
from jobs.sky_launch.protocol import NO_PLUGIN, PROBE_ANSWER, PROBE_NAME, PROBE_REPORT, SEPARATE_CONTROLLER
from jobs.sky_launch.tasks import probe_server

SHARED = {"phase": "Bound", "modes": ["ReadWriteMany"]}


@pytest.fixture(autouse=True)
def server(scripted):
    """It answers a probe as our class does, and knows no AWS region that needs an opt-in."""
    scripted.message, scripted.place = PROBE_ANSWER, {"namespace": "nebius", "claims": {}}

    def validate(handler):
        task = json.loads(scripted.calls[-1][1]["dag"])
        message = "Invalid region"
        if task.get("name") == PROBE_NAME:
            order = json.loads(json.loads(task["run"])["order"])
            report = {"mode": order["mode"], "places": [scripted.place for _ in order["places"]]}
            message = scripted.message + PROBE_REPORT + json.dumps(report)
        handler.reply(400, {"detail": {"message": message}})

    scripted.instead["/validate"] = validate
    return scripted


def found(words):
    return [f"{finding.status} {finding.text}" for finding in skypilot() if words in finding.text]


@pytest.mark.parametrize(
    ("days", "said"),
    [
        (-1, "FAILED Its token expired on"),
        (13, "warning Its token expires on"),
        (15, "ok Its token is valid until"),
        (None, "ok Its token never expires"),
    ],
)
def test_a_tokens_expiry(settings, days, said):
    claims = {"e": int(time.time()) + days * 86400} if days else {}
    settings.SKYPILOT_SERVICE_ACCOUNT_TOKEN = f"sky_a.{urlsafe_base64_encode(json.dumps(claims).encode())}.c"
    (line,) = found("Its token")
    assert line.startswith(said)


@pytest.mark.parametrize(
    ("workspaces", "said"),
    [
        ({}, "FAILED Team search's workspace prod is missing"),
        ({"prod": {"writable": False}}, "FAILED Team search's workspace prod is not open"),
        ({"prod": {"kubernetes": {"disabled": True}}}, "FAILED Team search's workspace prod allows none"),
        ({"w1": {"name": "prod", "kubernetes": {"allowed_contexts": ["main"]}}}, "prod allows main."),
    ],
)
def test_a_teams_workspace(server, workspaces, said):
    apply_file("teams: [{name: search, workspace: prod}]")
    server.workspaces = workspaces
    (line,) = found("workspace")
    assert said in line


@pytest.mark.parametrize(
    ("claim", "status", "said"),
    [
        (SHARED, "ok", "is Bound and ReadWriteMany"),
        ({"status": 404}, "FAILED", "does not exist"),
        ({"status": 403}, "FAILED", "cannot be read (HTTP 403)"),
        (SHARED | {"modes": ["ReadWriteOnce", "ReadWriteMany"]}, "FAILED", "jobs cannot share it"),
        (SHARED | {"phase": "Pending"}, "warning", "is Pending"),
    ],
)
def test_a_cache_claim(server, claim, status, said):
    server.place["claims"] = {"uv-cache": claim}
    (line,) = found("claim uv-cache in nebius on nebius-h200")
    assert line.startswith(status)
    assert said in line


def test_pods_in_another_namespace_than_their_queues_and_a_cluster_out_of_reach(server):
    assert not found("namespace")
    server.place["namespace"] = "default"
    assert found("in the namespace default, but the queues are in nebius")
    server.place = {"error": "MaxRetryError"}
    assert found("It cannot reach nebius-h200")


def test_only_aws_regions_that_need_an_opt_in_are_tried():
    Cloud.objects.create(name="aws", regions=["us-east-1", "me-central-1"])
    set_providers(["aws"])
    (line,) = found("AWS region")
    assert line.startswith("FAILED It refuses the AWS region me-central-1")


def test_a_banner_says_what_goes_unbilled_or_ungoverned_until_it_is_mended(server, org):
    server.message = f"{PROBE_ANSWER} {NO_PLUGIN} {SEPARATE_CONTROLLER.format('serve')}"
    probe_server()
    for user in (org.admin, org.finance):
        assert "A client can skip every policy. Replicas of sky serve are not billed." in setup_faults(user)
    assert setup_faults(org.engineer) is None
    server.message = PROBE_ANSWER
    list(skypilot())
    assert setup_faults(org.admin) is None


def test_a_new_mode_is_sent_at_once_and_an_old_one_only_now_and_then(server):
    for _ in range(2):
        probe_server()
    assert len(server.sent("/validate")) == 1
    apply_file("sky_launch: {mode: warn}")
    probe_server()
    assert ServerSetup.current().known_mode == "warn"
