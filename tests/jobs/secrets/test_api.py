import pytest

from gpuplatform.accounts.changes.teams import delete_unused
from gpuplatform.accounts.models import AuditEvent, Team
from gpuplatform.core.problems import Refusal
from jobs.secrets import changes
from jobs.secrets.models import Secret
from tests.support.organisation import api_as

URL, VALUE = "/api/v1/secrets/", " canary value\n"
TOKEN = "hf_canary0123456789abcdef"


def add(user, **body):
    return api_as(user).post(URL, {"name": "TOKEN", "value": VALUE, **body}, format="json")


def test_a_secret_is_added_replaced_and_deleted_and_its_value_is_never_returned(org):
    api, added = api_as(org.lead), add(org.lead, team="search")
    assert (added.status_code, Secret.objects.get().value) == (201, VALUE)
    assert added.json().items() >= {"name": "TOKEN", "team": "search", "set_by": "lead1"}.items()
    url = f"{URL}{added.json()['id']}/"
    replies = [added, api.get(URL), api.get(url), api.patch(url, {"value": "canary two"}, format="json")]
    assert Secret.objects.get().value == "canary two"
    assert all(reply.status_code < 300 and "canary" not in reply.text for reply in replies)
    assert api.delete(url).status_code == 204
    assert list(AuditEvent.objects.order_by("id").values_list("action", "target", "detail")) == [
        (f"secret.{verb}", "TOKEN of team search", {}) for verb in ("add", "replace", "delete")
    ]


def test_each_sees_their_own_and_their_teams(org):
    add(org.engineer, name="OWN")
    add(org.lead, name="SEARCH", team="search")
    add(org.admin, name="VISION", team="vision")
    for user, names in [
        (org.engineer, ["SEARCH", "OWN"]),
        (org.lead, ["SEARCH"]),
        (org.admin, ["VISION", "SEARCH"]),
        (org.finance, []),
    ]:
        assert [each["name"] for each in api_as(user).get(URL).json()["results"]] == names


def test_adding_a_name_again_overwrites_nothing(org):
    add(org.lead)
    assert add(org.lead, team="search").status_code == add(org.engineer).status_code == 201
    assert add(org.lead, value="other").status_code == 409
    assert {secret.value for secret in Secret.objects.all()} == {VALUE}


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"name": "canary-1"}, "name"),
        ({"name": TOKEN, "value": "HF_TOKEN"}, "name"),
        ({"name": "canary" * 50}, "name"),
        ({"value": " \n"}, "value"),
        ({"value": None}, "value"),
        ({"value": "canary\0"}, "value"),
        ({"value": ["canary"]}, "value"),
        ({"value": "canary" * 22_000}, "value"),
        ({"team": "nobody"}, "team"),
    ],
)
def test_bad_input_is_refused_by_field_and_not_quoted(org, body, field):
    reply = add(org.lead, **body)
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (400, field)
    assert "canary" not in reply.text
    assert not Secret.objects.exists()


@pytest.mark.parametrize("change", [{"team": "search"}, {"name": "OTHER"}, {"value": ""}])
def test_a_secret_is_not_moved_renamed_or_emptied(org, change):
    url = f"{URL}{add(org.lead).json()['id']}/"
    assert api_as(org.lead).patch(url, {"value": "new", **change}, format="json").status_code == 400
    assert (str(Secret.objects.get()), Secret.objects.get().value) == ("TOKEN of user lead1", VALUE)


def test_a_team_with_secrets_is_not_deleted(org):
    team = Team.objects.create(name="speech")
    changes.add("TOKEN", VALUE, team, org.admin)
    with pytest.raises(Refusal, match="still has stored secrets"):
        delete_unused(team, org.admin)


def test_a_misspelt_team_key_stores_no_secret_of_ones_own(org):
    assert add(org.lead, teem="search").json()["errors"][0]["code"] == "unknown_key"
    assert not Secret.objects.exists()
