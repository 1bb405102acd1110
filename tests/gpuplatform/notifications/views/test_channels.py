from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.notifications.models import Channel
from tests.gpuplatform.notifications.support import make_webhook
from tests.support.forms import version_in


def test_reloading_the_page_with_a_new_secret_replaces_nothing(org, client):
    webhook = make_webhook("https://hooks.example.com/gpu")
    client.force_login(org.admin)
    page = webhook.get_absolute_url()
    pressed = version_in(client.get(page), "secret-row_version")
    shown = client.post(f"{page}secret/", pressed).context["channel"].secret
    reloaded = client.post(f"{page}secret/", pressed, follow=True)
    assert Channel.objects.get().secret == shown != webhook.secret
    assert ("stays as it is now" in reloaded.text, shown in reloaded.text) == (True, False)


def test_slack_channels_go_by_their_names_and_unnamed_ones_are_numbered(org, client):
    slack = "https://hooks.slack.com/services"
    client.force_login(org.admin)
    client.post("/webhooks/new/slack/", {"url": f"{slack}/a", "name": "#search", "events": "job.failed"})
    apply_file(f"slack: [{{url: '{slack}/b', name: '#finops'}}, {{url: '{slack}/c'}}, {{url: '{slack}/d'}}]")
    page = client.get("/webhooks/").text
    assert all(name in page for name in ("#search", "#finops", "Unnamed 1", "Unnamed 2"))
    assert "hooks.slack.com" not in page
