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
