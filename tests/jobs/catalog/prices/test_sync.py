import io
from datetime import timedelta
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import time_machine
from django.core.management import CommandError, call_command
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from jobs.catalog.models import Machine, PriceList
from jobs.catalog.prices.load import read_machines
from jobs.catalog.tasks import refresh_prices
from tests.support.catalog import CATALOGS, load_catalogs
from tests.support.loopback import serving

pytestmark = pytest.mark.django_db
AWS = CATALOGS["aws"]


@pytest.fixture
def server(settings, monkeypatch):
    """Serves `server.files` on loopback, and is the price source."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.asked.append(self.path)
            body = httpd.files.get(self.path.split("/")[2])
            self.send_response(200 if body is not None else 503)
            self.send_header("Content-Length", str(len(body or "") + httpd.missing_bytes))
            self.end_headers()
            self.wfile.write((body or "").encode())

        def log_message(self, *args):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(HTTPServer(("127.0.0.1", 0), Handler)) as httpd:
        httpd.files, httpd.asked, httpd.missing_bytes = dict(CATALOGS), [], 0
        settings.PRICE_SOURCE = f"http://127.0.0.1:{httpd.server_port}/v8"
        yield httpd


def sync(*args, errors=None):
    call_command("sync_prices", *args, stdout=io.StringIO(), stderr=errors)


def big_machine_price():
    return Machine.objects.get(instance_type="p.big").usd_per_hour


def test_a_folder_is_loaded_and_a_second_load_replaces_it(tmp_path):
    (tmp_path / "aws").mkdir()
    for price in (50, 45):
        (tmp_path / "aws/vms.csv").write_text(AWS.replace(",50,", f",{price},"))
        sync("--from", tmp_path)
        assert big_machine_price() == price
    assert Machine.objects.count() == PriceList.objects.get().machines == 9


def test_a_folder_without_catalogs_is_an_error(tmp_path):
    with pytest.raises(CommandError, match="holds no catalog"):
        sync("--from", tmp_path / "nowhere")


@pytest.mark.parametrize(
    ("body", "missing_bytes", "complaint"),
    [
        (None, 0, "status 503"),
        ("", 0, "empty"),
        ("<html><body>Sign in to the Wi-Fi</body></html>", 0, "no column Region"),
        (AWS.splitlines()[0], 0, "holds no price"),
        (AWS.replace(",50,", ",45,"), 100, "broke off"),
        (AWS[:-30], 0, "vms.csv:10: Region is empty"),
        (AWS.replace(",50,", ",cheap,"), 0, "vms.csv:6: Price 'cheap'"),
        (AWS.replace(",50,", ",-50,"), 0, "vms.csv:6: A number is not between"),
        (AWS.replace(",50,", ",4,5,"), 0, "vms.csv:6: This row has 10 cells"),
        ("\n".join(AWS.splitlines()[:3]), 0, "looks cut short"),
    ],
)
def test_a_broken_download_keeps_the_old_prices_and_says_how_old(server, body, missing_bytes, complaint):
    with time_machine.travel(timezone.now() - timedelta(days=3, minutes=1)):
        load_catalogs()
    server.files["aws"], server.missing_bytes = body, missing_bytes
    errors = io.StringIO()

    with pytest.raises(CommandError, match="Not loaded: aws"):
        sync("--cloud", "aws", errors=errors)

    assert complaint in errors.getvalue()
    assert "3 days old" in errors.getvalue()
    assert big_machine_price() == 50


def test_one_clouds_failure_holds_up_no_other(server):
    with pytest.raises(CommandError, match=r"Not loaded: azure, nebius\."):
        sync(errors=io.StringIO())
    assert set(Machine.objects.values_list("cloud", flat=True)) == {"aws", "gcp", "lambda"}


def test_a_catalog_that_really_shrank_can_be_accepted(server):
    load_catalogs()
    server.files["aws"] = "\n".join(AWS.splitlines()[:3])
    sync("--cloud", "aws", "--accept-smaller")
    assert Machine.objects.filter(cloud="aws").count() == 2


def test_the_schedule_fetches_only_providers_and_retries_a_failure_sooner(server):
    refresh_prices()
    assert server.asked == []

    apply_file("providers: [aws, azure, runpod]")
    start = timezone.now()
    for minutes, expected in [
        (0, ["aws", "azure"]),
        (5, []),
        (31, ["azure"]),
        (6 * 60 + 1, ["aws", "azure"]),
    ]:
        server.asked.clear()
        with time_machine.travel(start + timedelta(minutes=minutes)):
            refresh_prices()
        assert server.asked == [f"/v8/{cloud}/vms.csv" for cloud in expected]


def test_an_empty_source_turns_the_schedule_off(settings):
    settings.PRICE_SOURCE = ""
    apply_file("providers: [aws]")
    refresh_prices()
    assert not PriceList.objects.exists()


def test_a_catalog_saved_by_a_spreadsheet_reads_the_same():
    saved = "\ufeff" + AWS.replace(",", ";").replace("\n", "\r\n") + ";;;;;;;;\r\n"
    assert read_machines("aws", saved.encode()) == read_machines("aws", AWS.encode())


@given(st.integers(0, len(AWS)), st.binary(max_size=6))
def test_damage_anywhere_is_refused_or_leaves_only_positive_prices(at, junk):
    try:
        machines = read_machines("aws", AWS.encode()[:at] + junk + AWS.encode()[at + 2 :])
    except Refusal:
        return
    prices = [price for row in machines for price in (row.usd_per_hour, row.spot_usd_per_hour)]
    assert all(price is None or Decimal(0) < price < 10**7 for price in prices)
