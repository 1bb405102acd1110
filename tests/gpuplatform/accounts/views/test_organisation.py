from datetime import UTC, datetime, timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.changes.tier import change_tier, retention_days
from gpuplatform.accounts.models import AuditEvent, Organisation, Team
from gpuplatform.accounts.orgfile.apply import apply_file
from tests.support.needs import ROOT


def test_lowering_the_tier_shortens_retention_a_week_later(db):
    now = timezone.now()
    assert retention_days(now) == 90
    change_tier("enterprise", None, now)
    assert change_tier("scale", None, now).retention_lowers_at is None
    assert change_tier("team", None, now).tier == "team"
    change_tier("team", None, now + timedelta(days=3))  # saying it again does not restart the wait
    assert [retention_days(now + timedelta(days=days)) for days in (0, 6.9, 7)] == [365, 365, 90]
    change_tier("scale", None, now + timedelta(days=5))
    assert retention_days(now + timedelta(days=30)) == 365


def test_the_settings_page_says_what_a_lower_tier_removes(org, visit):
    change_tier("scale", None)
    admin = visit(org.admin)
    assert "not a time zone" in admin.post("/organisation/", {"tier": "team", "timezone": "Mars"}).text
    assert Organisation.current().tier == "scale"
    page = admin.post("/organisation/", {"tier": "team", "timezone": "asia/tokyo"}, follow=True).text
    assert "over 90 days ago are removed" in page
    assert "Retention drops to 90 days on" in page
    assert Organisation.current().timezone == "Asia/Tokyo"


def pressing_apply(tried):
    shown = tried.context
    return {"text": shown["form"]["text"].value(), "previewed": shown["previewed"], "action": "apply"}


@pytest.mark.parametrize("changed", ["text", "upload", "organisation"])
def test_apply_takes_only_what_the_dry_run_showed(org, visit, changed):
    admin, other = visit(org.admin), "teams: [{name: search, members: []}]"
    text = "teams: [{name: search, members: [eng1]}]"
    data = pressing_apply(admin.post("/organisation/file/", {"text": text, "action": "check"}))
    if changed == "organisation":
        org.search.memberships.create(user=org.other_engineer)
    else:
        data[changed] = other if changed == "text" else SimpleUploadedFile("org.yaml", other.encode())
    again = admin.post("/organisation/file/", data)
    assert "changed after the last dry run" in again.text
    assert org.teammate.memberships.exists()
    assert "Applied 2 changes" in admin.post("/organisation/file/", pressing_apply(again)).text


def test_an_uploaded_file_is_tried_first_and_then_applied(org, visit):
    admin = visit(org.admin)
    upload = SimpleUploadedFile("org.yaml", "teams:\r\n- name: speech\r\n".encode("utf-16"))
    tried = admin.post("/organisation/file/", {"upload": upload, "action": "check"})
    assert "Created team speech." in tried.text
    assert not Team.objects.filter(name="speech").exists()
    admin.post("/organisation/file/", pressing_apply(tried))
    assert Team.objects.filter(name="speech").exists()
    assert AuditEvent.objects.get(action="organisation.apply").actor == org.admin


def test_a_refused_file_keeps_its_text_and_shows_markup_as_text(org, visit):
    page = visit(org.admin).post("/organisation/file/", {"text": "\n<b>x</b>: 1", "action": "apply"}).text
    assert "Line 2." in page
    assert "&lt;b&gt;x&lt;/b&gt;: 1</textarea>" in page
    assert "<b>x" not in page


def test_the_example_file_applies_and_repeats(db):
    text = (ROOT / "examples/organisation.yaml").read_text()
    assert "Added lead1 to team search, as a lead." in apply_file(text).changes
    assert apply_file(text).changes == []


def test_the_audit_log_is_searched_by_words_user_and_dates(org, visit):
    audit(org.lead, "budget.change", "search", usd="500")
    audit(None, "job.stop", "train", reason="idle")
    AuditEvent.objects.filter(action="job.stop").update(at=datetime(2020, 3, 1, 12, tzinfo=UTC))
    admin = visit(org.admin)

    def found(**query):
        return [event.action for event in admin.get("/audit/", query).context["page"]]

    assert found(since="0001-01-01", until="9999-12-31", page="x") == ["budget.change", "job.stop"]
    assert found(q="IDLE train") == found(since="2020-03-01", until="2020-03-01") == ["job.stop"]
    assert found(actor="lead1") == ["budget.change"]
    assert found(q="\0") == found(since="soon") == found(q="%") == []


def test_the_audit_log_shows_details_in_words_and_times_in_the_organisations_zone(org, visit):
    Organisation.objects.update_or_create(id=1, defaults={"timezone": "Asia/Tokyo"})
    until = datetime(2020, 3, 1, 12, tzinfo=UTC)
    audit(None, "a.b", "c", is_lead=False, until=until, was={"<b>": ["x", 2]}, name="2020-13-01T00:00Z")
    html = visit(org.admin).get("/audit/").text
    for text in ("is lead: no", "1 Mar 2020, 21:00 JST", "&lt;b&gt;: x, 2", "name: 2020-13-01T00:00Z"):
        assert text in html
