import pytest

from gpuplatform.accounts.models import AuditEvent, Membership
from jobs.spec_templates.models import Template
from tests.support.fake_backend import spec_text
from tests.support.organisation import api_as

URL = "/api/v1/templates/"
SPEC = spec_text(more="envs: {MODEL: llama}\nsecrets: {HF_TOKEN: hunter2}\n")
BODY = {"name": "Base", "team": "search", "spec": SPEC}


@pytest.fixture
def saved(org):
    reply = api_as(org.engineer).post(URL, BODY, format="json")
    assert reply.status_code == 201, reply.data
    return reply.data


def test_a_teammate_reads_its_values_and_nobody_its_secret(org, saved):
    [listed] = api_as(org.teammate).get(URL).data["results"]
    assert listed == saved
    assert (saved["author"], saved["spec"]) == ("eng1", SPEC.replace("hunter2", "null"))
    assert Template.objects.get().spec == saved["spec"]
    assert AuditEvent.objects.get(action="template.create").detail == {"team": "search"}


def test_other_teams_and_finance_see_none(org, saved):
    Membership.objects.create(user=org.finance, team=org.search)
    for user in (org.other_lead, org.finance):
        assert api_as(user).get(URL).data["results"] == []
    assert api_as(org.admin).get(URL, {"team": "vision"}).data["results"] == []


def test_a_change_loses_its_secrets_too_and_cannot_move_it_to_another_team(org, saved):
    api, url = api_as(org.lead), f"{URL}{saved['id']}/"
    assert api.patch(url, {"spec": SPEC.replace("llama", "qwen")}, format="json").status_code == 200
    assert api.patch(url, {"team": "vision"}, format="json").status_code == 403
    template = Template.objects.get()
    assert (template.team, template.spec) == (org.search, saved["spec"].replace("llama", "qwen"))


def test_a_taken_name_and_a_bad_spec_are_refused(org, saved):
    api = api_as(org.teammate)
    assert api.post(URL, BODY | {"name": "base"}, format="json").status_code == 409
    [error] = api.post(URL, BODY | {"name": "b", "spec": SPEC + "num_nodes: 0"}, format="json").data["errors"]
    assert (error["field"], error["line"]) == ("num_nodes", 8)
    assert Template.objects.count() == 1
