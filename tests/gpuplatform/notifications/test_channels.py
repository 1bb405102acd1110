from base64 import b64encode

import pytest
from django.db import connection

from gpuplatform.accounts.changes.tier import change_tier
from gpuplatform.accounts.models import AuditEvent
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from gpuplatform.notifications import doctor
from gpuplatform.notifications.models import Channel, Delivery
from tests.gpuplatform.notifications.support import make_webhook, tell
from tests.support.organisation import api_as
from tests.support.receivers import SECRET, deliver

ROUTE = "/api/v1/webhooks/"
URL = "https://hooks.test/t0ken"
EVENTS = {"events": ["budget.threshold_reached"]}


@pytest.fixture(autouse=True)
def scale(org):
    change_tier("scale", None)


def test_an_admin_adds_tests_resends_pauses_and_deletes_a_webhook(org, receiver):
    api = api_as(org.admin)
    created = api.post(ROUTE, {"url": receiver.url}).json()
    url = f"{ROUTE}{created['id']}/"
    assert api.get(ROUTE).json()["results"] == [{k: v for k, v in created.items() if k != "secret"}]
    assert api.post(ROUTE, {"url": receiver.url}).status_code == 409

    sent = api.post(f"{url}test/").json()
    deliver()
    assert api.post(f"{url}deliveries/{sent['id']}/resend/").status_code == 202
    deliver()
    assert [each.verified(created["secret"])["type"] for each in receiver.requests] == ["webhook.test"] * 2
    assert {each.headers["webhook-id"] for each in receiver.requests} == {sent["webhook_id"]}
    [logged] = api.get(f"{url}deliveries/").json()["results"]
    assert (logged["state"], [each["status"] for each in logged["tries"]]) == ("delivered", [200, 200])

    assert api.patch(url, {"active": False}).json()["active"] is False
    assert api.post(f"{url}test/").status_code == 409
    assert api.delete(url).status_code == 204


def test_on_team_page_and_api_say_which_tier_has_webhooks(org, client):
    channel = make_webhook(URL)
    change_tier("team", None)
    api = api_as(org.admin)
    client.force_login(org.admin)
    for response in (api.post(ROUTE, {"url": URL + "2"}), api.post(f"{ROUTE}{channel.pk}/test/")):
        assert (response.status_code, response.json()["errors"][0]["code"]) == (403, "tier_required")
    said = [api.get(ROUTE).json()["notice"], *apply_file(f"webhooks: [{{url: '{URL}'}}]").notes]
    said += [client.get(page).text for page in ("/webhooks/", channel.get_absolute_url())]
    said.append(client.post("/webhooks/new/", {"url": URL + "2", **EVENTS}).text)
    assert ["Scale and Enterprise" in text for text in said] == [True] * 5
    assert (Channel.objects.count(), Delivery.objects.count()) == (1, 0)
    assert client.post("/webhooks/new/slack/", {"url": URL, "events": "job.failed"}).status_code == 302


def test_a_lead_manages_only_their_teams_channels(org, client):
    everyones = make_webhook(URL)
    lead = api_as(org.lead)
    own = lead.post(ROUTE, {"url": URL, "team": "search"}).json()
    assert [each["id"] for each in lead.get(ROUTE).json()["results"]] == [own["id"]]
    for team in (None, "vision"):
        assert lead.post(ROUTE, {"url": URL, "team": team}).status_code == 403
        assert lead.patch(f"{ROUTE}{own['id']}/", {"team": team}).status_code == 403
    client.force_login(org.lead)
    assert list(client.post("/webhooks/new/", {"url": URL, **EVENTS}).context["form"].errors) == ["team"]
    for action in ("", "test/", "secret/", "delete/", "resend/1/"):
        assert client.post(everyones.get_absolute_url() + action).status_code == 404
    for user in (org.engineer, org.finance):
        client.force_login(user)
        assert (api_as(user).get(ROUTE).status_code, client.get("/webhooks/").status_code) == (403, 403)


def test_a_channel_that_is_handed_to_a_team_keeps_only_that_teams_messages(org, client):
    channel = make_webhook(URL)
    for team in (org.search, org.vision, None):
        tell(team=team, title=f"Alert of {team}")
    assert api_as(org.admin).patch(f"{ROUTE}{channel.pk}/", {"team": "search"}).status_code == 200
    client.force_login(org.lead)
    log = client.get(channel.get_absolute_url()).context["page"]
    assert [each.notification.title for each in log] == ["Alert of search"]


@pytest.mark.parametrize("url", ["not an address", "ftp://hooks.test/", "http://127.0.0.1:1/"])
def test_a_bad_address_gets_an_error_at_its_field_in_api_page_and_file(org, client, url):
    assert [each["field"] for each in api_as(org.admin).post(ROUTE, {"url": url}).json()["errors"]] == ["url"]
    client.force_login(org.admin)
    for page in ("/webhooks/new/", "/webhooks/new/slack/"):
        assert list(client.post(page, {"url": url, **EVENTS}).context["form"].errors) == ["url"]
    for key in ("webhooks", "slack"):
        with pytest.raises(Refusal) as refusal:
            apply_file(f"{key}:\n  - url: {url}\n")
        assert [(each.field, each.line) for each in refusal.value.problems] == [(f"{key}.0.url", 2)]


@pytest.mark.parametrize("secret", ["hunter2", "whsec_", "whsec_c2hvcnQ=", "whsec_" + "é" * 32])
def test_a_secret_that_could_not_sign_is_refused(org, secret):
    response = api_as(org.admin).post(ROUTE, {"url": URL, "secret": secret})
    assert response.json()["errors"][0]["field"] == "secret"


@pytest.mark.parametrize(("size", "is_warned_of"), [(16, True), (23, True), (24, False)])
def test_a_short_secret_is_kept_and_warned_of(org, size, is_warned_of):
    secret = "whsec_" + b64encode(b"k" * size).decode()
    notes = apply_file(f"webhooks: [{{url: '{URL}', secret: '{secret}'}}]").notes
    [finding] = doctor.webhooks()
    assert Channel.objects.get().secret == secret
    assert ["under the 24 bytes" in text for text in ("".join(notes), finding.text)] == [is_warned_of] * 2


def test_the_file_shows_a_generated_secret_once_and_keeps_it(org):
    text = f"webhooks: [{{url: '{URL}'}}, {{url: '{URL}', team: search, secret: {SECRET}}}]"
    assert apply_file(text, dry_run=True).notes == []
    [note] = apply_file(text).notes
    again = apply_file(text)
    assert (again.changes, again.notes) == ([], [])
    assert note.endswith(Channel.objects.get(team=None).secret)
    assert Channel.objects.get(team=org.search).secret == SECRET
    with pytest.raises(Refusal, match="twice"):
        apply_file(f"slack: [{{url: '{URL}'}}, {{url: '{URL}'}}]")


def test_addresses_and_secrets_are_encrypted_and_reach_no_audit_event(org, client):
    apply_file(f"webhooks: [{{url: '{URL}', secret: {SECRET}}}]\nslack: [{{url: '{URL}'}}]")
    webhook, slack = Channel.objects.order_by("id")
    client.force_login(org.admin)
    assert SECRET not in client.get(webhook.get_absolute_url()).text
    assert "t0ken" not in client.get(slack.get_absolute_url()).text
    changed = {"url": "", "team": "search", "events": "job.failed"}
    assert client.post(slack.get_absolute_url(), changed).status_code == 302
    assert Channel.objects.get(team=org.search, active=False).url == URL
    shown = client.post(f"{webhook.get_absolute_url()}secret/").text
    assert SECRET != Channel.objects.get(pk=webhook.pk).secret in shown

    with connection.cursor() as cursor:
        stored = str(cursor.execute("SELECT * FROM notifications_channel").fetchall())
    stored += str(list(AuditEvent.objects.values()))
    assert "t0ken" not in stored
    assert "whsec_" not in stored
