import subprocess
import sys

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from costs.invoices import loading, uploads
from costs.models import Charge, Invoice, InvoiceChunk
from tests.costs.invoices.support import bill_row, focus_csv, load_rows, march
from tests.costs.support import billed
from tests.support.needs import ROOT

PAGE = "/costs/finance/invoices/"


@pytest.fixture(autouse=True)
def as_finance(org, client):
    client.force_login(org.finance)


def send(client, url, data):
    url = client.post(url, data).url
    uploads.work()
    return url, client.get(url).text


def upload(client, *rows):
    return send(
        client, f"{PAGE}load/", {"exports": [SimpleUploadedFile("a.csv", focus_csv(row)) for row in rows]}
    )


def test_parts_in_euros_are_refused_until_the_rate_is_given(client, monkeypatch):
    monkeypatch.setattr(uploads, "CHUNK_BYTES", 100)
    url, text = upload(client, bill_row(10, BillingCurrency="EUR"), bill_row(20, BillingCurrency="EUR"))
    assert "in the currency EUR" in text
    assert "--rate" not in text
    assert "$33.00" in send(client, url, {"rates": "EUR=1.1"})[1]
    assert march().billed_usd == 33
    assert not InvoiceChunk.objects.exists()


def test_an_upload_says_which_stray_rows_it_left_out(client):
    load_rows(bill_row(100), bill_row(200))
    _, text = upload(client, bill_row(1), bill_row(7, start="2026-04-02T00:00"))
    assert "Left out 1 row of aws" in text
    assert 'month=2026-04">See the differences' in text


def test_a_worker_gives_up_on_an_upload_that_keeps_failing(client, monkeypatch):
    monkeypatch.setattr(loading, "_store_lines", lambda part: 1 / 0)
    assert "A worker failed 3 times" in upload(client, bill_row(1))[1]
    assert not Invoice.objects.exists()


def test_only_the_ticked_of_the_held_differences_are_booked(org, client):
    for owner in (org.ranking, org.detection):
        billed(org.engineer, owner, "2026-03-10T10:00", 10, provider="aws")
    load_rows(bill_row(60))
    month = client.get("/costs/finance/?month=2026-03").text
    assert "This month differs from its bills" in month
    assert "what you book later counts as a correction" in month
    assert client.get(PAGE).text.count("No row of the bill has its tag") == 2
    client.post(f"{PAGE}book/", {"month": "2026-03", "confirmed": f"aws:{org.ranking.pk}"})
    assert list(Charge.objects.values_list("cost_owner", "usd")) == [(org.ranking.pk, -30)]


@pytest.mark.slow
def test_the_web_process_does_not_load_duckdb():
    code = "import sys, gpuplatform.urls, costs.tasks; print('duckdb' in sys.modules)"
    command = [sys.executable, "manage.py", "shell", "--no-imports", "-c", code]
    assert subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout == "False\n"
