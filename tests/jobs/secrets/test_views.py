import pytest

from gpuplatform.web.forms import STALE, VERSION
from jobs.models import Job
from jobs.secrets import changes
from jobs.secrets.models import Secret
from tests.support.fake_backend import launched


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        (" token \r\n", "token"),
        ("line one\r\n line two\r\n", "line one\n line two\n"),
        ("dG9rZW4=", "dG9rZW4="),
        ("TOKEN=a\nOTHER=b", "TOKEN=a\nOTHER=b"),
    ],
)
def test_a_pasted_value_is_stored_as_it_was_meant(client, org, typed, stored):
    client.force_login(org.engineer)
    client.post("/secrets/new/", {"name": "TOKEN", "value": typed})
    secret = Secret.objects.get()
    assert (secret.value, secret.user, secret.team) == (stored, org.engineer, None)


def test_a_refused_form_does_not_show_the_value(client, org):
    client.force_login(org.engineer)
    page = client.post("/secrets/new/", {"name": "MY-TOKEN", "value": "canary"})
    assert "no variable name" in page.text
    assert "canary" not in page.text


def test_replacing_does_not_undo_a_newer_replacement(client, org):
    secret = changes.add("TOKEN", "first", org.search, org.lead)
    client.force_login(org.lead)
    version = client.get(secret.get_absolute_url()).context["form"][VERSION].value()
    changes.replace(secret, "second", org.admin)
    page = client.post(secret.get_absolute_url(), {"value": "canary", VERSION: version})
    assert page.context["form"].non_field_errors() == [STALE]
    assert Secret.objects.get().value == "second"


def test_a_value_that_a_former_member_used_is_flagged_until_it_is_replaced(client, org, backend):
    def is_flagged():
        in_list = "former member" in client.get("/secrets/").text
        assert in_list == ("eng1 ran jobs with this value" in client.get(secret.get_absolute_url()).text)
        return in_list

    secret = changes.add("TOKEN", "first", org.search, org.lead)
    launched(org.engineer, more="secrets: {TOKEN: null}")
    client.force_login(org.lead)
    assert not is_flagged()
    org.engineer.memberships.all().delete()
    assert is_flagged()
    Job.objects.all().delete()  # as retention does
    assert is_flagged()
    changes.replace(secret, "second", org.lead)
    assert not is_flagged()


@pytest.mark.parametrize(
    "typed", ["TOKEN=canary", 'export TOKEN="canary"\n', "TOKEN: canary", '"canary"', "'canary' "]
)
def test_a_value_pasted_with_its_name_or_quotes_is_refused(client, org, typed):
    client.force_login(org.engineer)
    added = client.post("/secrets/new/", {"name": "TOKEN", "value": typed})
    secret = changes.add("TOKEN", "first", None, org.engineer)
    version = client.get(secret.get_absolute_url()).context["form"][VERSION].value()
    replaced = client.post(secret.get_absolute_url(), {"value": typed, VERSION: version})
    for page in (added, replaced):
        assert "Paste" in page.context["form"].errors["value"][0]
        assert "canary" not in page.text
    assert Secret.objects.get().value == "first"
