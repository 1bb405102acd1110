import pytest
from django.contrib import admin
from django.urls import reverse

from gpuplatform.accounts.models import AuditEvent, User
from gpuplatform.encryption import EncryptedBinaryField, EncryptedTextField


@pytest.mark.parametrize("path", ["/admin/", "/admin/login/", "/admin/accounts/grouprule/"])
def test_it_is_for_the_admin_role_through_our_sign_in(org, visit, client, path):
    User.objects.filter(pk=org.finance.pk).update(is_staff=True, is_superuser=True)
    assert client.get(path, follow=True).request["PATH_INFO"] == "/accounts/login/"
    assert visit(org.finance).get(path).status_code == 403
    assert visit(org.admin).get(path, follow=True).status_code == 200


def test_no_page_holds_jobs_users_tokens_or_an_encrypted_value(org, visit):
    client = visit(org.admin)
    request = client.get("/admin/").wsgi_request
    for model, page in admin.site._registry.items():
        meta = model._meta
        assert meta.model_name not in ("job", "user", "authtoken", "apitoken", "socialaccount", "socialtoken")
        secret = {f.name for f in meta.fields if isinstance(f, EncryptedTextField | EncryptedBinaryField)}
        assert not secret & {*page.get_list_display(request), *page.get_readonly_fields(request)}
        for name, field in page.get_form(request).base_fields.items():
            assert name not in secret or not getattr(field.widget, "render_value", True)
        url = reverse(f"admin:{meta.app_label}_{meta.model_name}_changelist")
        assert client.get(url, follow=True).status_code == 200


def test_its_changes_reach_the_audit_log(org, visit):
    client = visit(org.admin)
    client.post("/admin/accounts/grouprule/add/", {"group": "staff", "team": org.search.pk})
    rule = f"/admin/accounts/grouprule/{org.search.group_rules.get().pk}"
    client.post(f"{rule}/change/", {"group": "staff", "role": "finance"})
    client.post(f"{rule}/delete/", {"post": "yes"})
    actions = AuditEvent.objects.filter(actor=org.admin).order_by("id").values_list("action", flat=True)
    assert list(actions) == ["grouprule.create", "grouprule.change", "grouprule.delete"]
    change = AuditEvent.objects.get(action="grouprule.change")
    assert change.detail == {"role": "finance", "role_was": "", "team": None, "team_was": "search"}
