from urllib.parse import urlsplit

from django.test import Client

from gpuplatform.accounts.changes.users import password_link, set_active
from tests.support.forms import version_in


def works(link):
    return Client().get(urlsplit(link).path, follow=True).context["validlink"]


def test_a_newer_link_ends_an_older_one(org):
    links = [password_link(org.engineer, org.admin) for _ in range(2)]
    assert [works(link) for link in links] == [False, True]


def test_reactivating_revives_no_link(org):
    link = password_link(org.engineer, org.admin)
    for active in (False, True):
        set_active(org.engineer, active, org.admin)
    assert not works(link)


def test_a_reload_leaves_a_link_working_and_the_button_ends_it(org, visit):
    admin, page = visit(org.admin), f"/users/{org.engineer.pk}/"
    pressed = version_in(admin.get(page), "link-row_version")
    link = admin.post(f"{page}password-link/", pressed).context["link"]
    reloaded = admin.post(f"{page}password-link/", pressed, follow=True)
    assert ("No link was made" in reloaded.text, "Revoke the link" in reloaded.text) == (True, True)
    assert works(link)
    assert "Revoke the link" not in admin.post(f"{page}password-link/revoke/", follow=True).text
    assert not works(link)
