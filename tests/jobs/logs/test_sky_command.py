import shlex

import pytest

from jobs.logs.sky_command import sky_job_of
from jobs.models import Kind, Origin
from jobs.states import State
from tests.support.organisation import api_as, make_job

CLUSTER = {"kind": Kind.CLUSTER, "remote_id": "hash:0"}


def sky_job(org, **fields):
    fields = {"backend": "skypilot", "remote_name": "train-1a2b", "remote_id": "42", **fields}
    return make_job(org.engineer, org.ranking, **fields)


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({}, ("train-1a2b", "42", "sky jobs logs 42")),
        ({"origin": Origin.DISCOVERED, "remote_name": "train@42"}, ("train", "42", "sky jobs logs 42")),
        (CLUSTER, ("train-1a2b", None, "sky logs train-1a2b 1")),
        ({**CLUSTER, "state": State.CANCELLED}, ("train-1a2b", None, None)),
        ({"remote_id": ""}, None),
        ({"backend": "local"}, None),
    ],
)
def test_the_api_gives_the_name_the_id_and_the_command(org, fields, shown):
    reply = api_as(org.engineer).get(f"/api/v1/jobs/{sky_job(org, **fields).pk}/").json()
    assert reply["skypilot"] == (shown and dict(zip(("name", "id", "logs_command"), shown, strict=True)))


def test_a_clusters_command_is_quoted_and_names_its_teams_workspace(org):
    org.search.workspace = "search lab"
    command = sky_job_of(sky_job(org, **CLUSTER, remote_name="a'; $(id)")).logs_command
    assert shlex.split(command) == [
        "sky",
        "logs",
        "a'; $(id)",
        "1",
        "--config",
        "active_workspace=search lab",
    ]


def test_the_page_offers_the_command_to_those_who_may_read_the_log(org, client):
    job = sky_job(org, spec_text="run: echo hello")
    for user in (org.teammate, org.finance):
        client.force_login(user)
        html = client.get(job.get_absolute_url()).text
        assert ("train-1a2b" in html, "sky jobs logs 42" in html) == (True, user == org.teammate)
