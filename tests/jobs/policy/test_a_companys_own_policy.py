import json

import pytest

from jobs.policy.checks import check_company_policies
from tests.support.fake_backend import spec_text
from tests.support.kueue import CLUSTERS, OWNER, call_body, task
from tests.support.needs import ROOT
from tests.support.stack import Stack

EXAMPLE = ROOT / "examples" / "acme_policies.py"
SETTING = "GPUPLATFORM_POLICIES=acme_policies.TicketForLargeJobs"
PEOPLE = "teams:\n  - {name: search, cost_owners: [search/ranking], members: [admin]}\n  - {name: vision}"


def test_the_docs_show_the_example_and_its_setting():
    page = (ROOT / "docs" / "policies.md").read_text()
    assert EXAMPLE.read_text() in page
    assert SETTING in page


@pytest.mark.slow
def test_one_line_of_settings_applies_the_example_to_the_api_and_to_sky_launch():
    env = dict([SETTING.split("=")], PYTHONPATH=str(EXAMPLE.parent), GPUPLATFORM_POLICY_TOKEN="token")
    with Stack(env) as stack:
        stack.apply(PEOPLE)
        stack.apply(CLUSTERS)
        api = stack.api()
        large = spec_text(resources="{accelerators: 'H100:8'}", more="num_nodes: 4\n")
        (error,) = api.post("/api/v1/jobs/", json={"spec": large}).json()["errors"]
        assert (error["code"], error["message"]) == ("ticket", "Over 16 GPUs, add the label ticket.")
        approved = large.replace("labels: {", "labels: {ticket: gpu-42, ")
        assert api.post("/api/v1/jobs/preview/", json={"spec": approved}).json()["task"]["envs"]["TICKET"]

        def sky_launch(**labels):
            large = task({"accelerators": "H100:8", "labels": OWNER | labels}, num_nodes=4)
            body = call_body(large, user="admin")
            return api.post("/api/v1/sky/policy/", data=body, headers={"Authorization": "Bearer token"})

        assert "add the label ticket" in sky_launch().text
        assert "TICKET: gpu-42" in json.loads(sky_launch(ticket="gpu-42").json())["task"]


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("missing.Policy", "cannot be loaded"),
        ("jobs.policy.base.Policy", "cannot be loaded"),
        ("decimal.Decimal", "is no subclass"),
    ],
)
def test_a_wrong_setting_is_named_at_the_start(settings, path, said):
    settings.COMPANY_POLICIES = ["jobs.policy.builtin.priority.PriorityPolicy", path]
    (error,) = check_company_policies()
    assert f"{path} {said}" in error.msg
