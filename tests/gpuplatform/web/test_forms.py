import pytest

from costs.budgets.models import Budget
from gpuplatform.accounts.models import GroupRule, Organisation
from tests.gpuplatform.notifications.support import make_webhook
from tests.support.forms import version_in

HOOK = "https://hooks.example.com/"


def user(org):
    return f"/users/{org.engineer.pk}/", {"role": "engineer"}, "email", "a@example.com", "b@example.com"


def rename(org):
    return f"/users/{org.engineer.pk}/rename/", {}, "name", "theirs", "mine"


def organisation(org):
    return "/organisation/", {"tier": "team"}, "timezone", "Asia/Tokyo", "Europe/Oslo"


def webhook(org):
    data = {"events": "budget.threshold_reached", "active": "on"}
    return make_webhook(HOOK).get_absolute_url(), data, "url", f"{HOOK}theirs", f"{HOOK}mine"


def budget(org):
    url = Budget.objects.create(team=org.search, usd=5).get_absolute_url()
    return url, {"period": "month", "action": Budget().action}, "usd", "7001", "9001"


def django_admin(org):
    rule = GroupRule.objects.create(group="staff")
    return f"/admin/accounts/grouprule/{rule.pk}/change/", {}, "group", "theirs", "mine"


@pytest.mark.parametrize("form", [user, rename, organisation, webhook, budget, django_admin])
def test_a_form_left_open_keeps_its_input_and_saves_only_when_sent_again(org, client, form):
    url, data, field, theirs, mine = form(org)
    client.force_login(org.admin)
    left_open = version_in(client.get(url))
    assert client.post(url, data | left_open | {field: theirs}).status_code == 302

    refused = client.post(url, data | left_open | {field: mine})
    assert "changed after you opened the page" in refused.text
    assert f"Changed meanwhile to: {theirs}" in refused.text
    assert f'value="{mine}"' in refused.text
    assert f'value="{theirs}"' in client.get(url).text

    assert client.post(url, data | version_in(refused) | {field: mine}).status_code == 302
    assert f'value="{mine}"' in client.get(url).text


def test_a_change_to_a_field_that_was_left_alone_is_not_undone(org, client):
    client.force_login(org.admin)
    left_open = version_in(client.get("/organisation/"))
    Organisation.objects.update(tier="scale")
    refused = client.post("/organisation/", left_open | {"tier": "team", "timezone": "Asia/Tokyo"})
    assert refused.context["form"].errors["tier"] == ["Changed meanwhile to: Scale: keeps records 365 days"]
    assert (Organisation.current().tier, Organisation.current().timezone) == ("scale", "UTC")


def test_email_choices_notice_another_tab(org, client):
    client.force_login(org.engineer)
    left_open = version_in(client.get("/inbox/email/"))
    client.post("/inbox/email/", left_open | {"topics": "failed"})
    assert "Changed meanwhile to: A job of mine fails" in client.post("/inbox/email/", left_open).text
