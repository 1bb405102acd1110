from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from costs.imports import worker
from costs.models import Import, ImportUpload
from gpuplatform.accounts.models import AuditEvent
from jobs.models import Job
from tests.costs.imports.support import csv_of, imported, row
from tests.costs.support import get


@pytest.fixture(autouse=True)
def as_finance(org, client):
    client.force_login(org.finance)


def upload(client, *rows):
    file = SimpleUploadedFile("usage.csv", csv_of(*rows))
    return after_the_worker(client, client.post("/organisation/import/", {"upload": file}).url)


def after_the_worker(client, url):
    worker.work()
    return client.get(url)


def press(client, page, action, **fields):
    url = page.request["PATH_INFO"]
    response = client.post(url, {"action": action, "version": page.context["version"], **fields})
    return after_the_worker(client, response.url)


def test_a_file_is_previewed_then_imported_with_one_click(org, client):
    preview = upload(client, row("1", days_ago=3, usd_per_hour="3.6730"), row("2", days_ago=40))
    assert "$3.673" in preview.text
    assert not Job.objects.exists()

    done = press(client, preview, "import")
    assert client.get(f"/costs/?{done.context['spend_query']}").context["total"].gpu_hours == 32
    assert AuditEvent.objects.get(action="history.import").actor == org.finance
    assert "Imported from a file" in client.get(Job.objects.first().get_absolute_url()).text
    assert "has been imported" in press(client, done, "import").text
    assert Import.objects.count() == 1


def test_a_refusal_names_the_line_and_an_option_settles_it(client, time_machine):
    time_machine.move_to(client.session.get_expiry_date().replace(year=2026, month=4, day=20))
    refused = upload(client, row(start="02/03/2026 10:00", end="02/03/2026 11:00"))
    assert "Line 2." in refused.text
    assert "Choose the date order." in refused.text
    preview = press(client, refused, "read", date_order="dmy")
    assert "2 Mar 2026, 10:00 UTC" in preview.text


def test_a_preview_that_someone_has_read_again_is_not_imported(client, time_machine):
    first = upload(client, row())
    time_machine.move_to(ImportUpload.objects.get().asked_at + timedelta(seconds=1))
    press(client, first, "read", provider="aws")
    assert "Check the new preview" in press(client, first, "import").text
    assert not Job.objects.exists()


def test_an_admin_can_take_over_a_file_that_needs_a_new_team(org, client):
    refused = upload(client, row(cost_owner="speech/asr"))
    assert "only an admin" in refused.text
    client.force_login(org.admin)
    preview = press(client, refused, "read")
    client.force_login(org.finance)
    assert "only an admin" in press(client, preview, "import").text
    client.force_login(org.admin)
    press(client, press(client, refused, "read"), "import")
    assert Job.objects.get().team.name == "speech"


def test_a_file_can_be_discarded_and_a_large_one_is_refused(client, monkeypatch):
    press(client, upload(client, row()), "discard")
    monkeypatch.setattr("costs.views.imports.PAGE_MEGABYTES", 0)
    response = client.post("/organisation/import/", {"upload": SimpleUploadedFile("a.csv", b"x")})
    assert "The file is over" in response.text
    assert not ImportUpload.objects.exists()


def test_imports_are_listed_and_undone(org, client):
    priced = imported(row("1"), by=org.finance, file="priced.csv").import_id
    unpriced = imported(row("2", usd_per_hour=""), file="unpriced.csv").import_id
    assert "Undoing" in client.post(f"/organisation/import/{priced}/undo/", follow=True).text
    assert "by fin1" in after_the_worker(client, "/organisation/import/").text
    keys = ("id", "file", "by", "jobs", "total_usd", "undone")
    assert [[each[key] for key in keys] for each in get(org.finance, "imports")["results"]] == [
        [unpriced, "unpriced.csv", None, 1, None, False],
        [priced, "priced.csv", "fin1", 1, "48.00", True],
    ]


def test_an_import_links_to_its_summary_until_retention_passes(client, time_machine):
    summary = press(client, upload(client, row()), "import").request["PATH_INFO"]
    time_machine.move_to(ImportUpload.objects.get().asked_at + timedelta(days=2))
    worker.forget_old_uploads()
    listing = client.get("/organisation/import/")
    assert f'<a href="{summary}">usage.csv</a>' in listing.text
    time_machine.shift(timedelta(days=listing.context["days"]))
    worker.forget_old_uploads()
    assert not ImportUpload.objects.exists()


@pytest.mark.parametrize(("role", "label"), [("finance", "Finance"), ("admin", "Organisation")])
def test_the_sidebar_marks_where_imports_belong(org, client, role, label):
    client.force_login(getattr(org, role))
    groups = client.get("/organisation/import/").context["navigation"]()
    assert [link.label for links in groups.values() for link in links if link.current] == [label]
