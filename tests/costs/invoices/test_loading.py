from decimal import Decimal

import pytest
from django.core.management import CommandError, call_command

from costs.invoices.booking import book
from costs.models import Charge, Invoice
from gpuplatform.core.problems import Refusal
from tests.costs.invoices.support import MARCH, bill_row, focus_csv, load_files, load_rows, march
from tests.costs.support import billed, get
from tests.support.needs import shared_data

pytestmark = pytest.mark.django_db


def test_the_finops_foundations_real_bills(org, capsys):
    september = MARCH.replace(2024, 9)
    billed(org.engineer, org.ranking, "2024-09-10T10:00", 2, provider="aws")
    call_command("import_invoice", shared_data("focus", "focus_sample.csv"))
    assert "aws, 2024-09: $18.01 in 942 rows." in capsys.readouterr().out
    providers = get(org.finance, "reconciliation", month="2024-09")["providers"]
    assert [(each["provider"], each["billed_usd"], each["matched_usd"]) for each in providers] == [
        ("aws", "18.006639", "0.00"),
        ("azure", "1.976514", "0.00"),
        ("oci", "0.297074", "0.00"),
    ]
    book(september, org.finance)
    assert not Charge.objects.exists()


def test_parts_add_up_and_a_later_load_replaces_its_provider_account_and_month():
    load_rows(bill_row(100, BillingAccountId="2"), bill_row(1000, start="2026-04-02T00:00"))
    load_files(focus_csv(bill_row(1)), focus_csv(bill_row(2)))
    assert march().billed_usd == 103
    [loaded] = load_rows(bill_row(5))
    assert (march().billed_usd, loaded.replaced_usd, loaded.has_shrunk) == (105, 3, True)
    load_rows(bill_row(7), add=True)
    assert march().billed_usd == 112
    load_files(focus_csv(bill_row(9), without=["BillingAccountId"]))
    assert march().billed_usd == 9
    assert Invoice.objects.exclude(month=MARCH).get().billed_usd == 1000


def test_a_stray_row_of_another_month_replaces_no_bill(tmp_path, capsys):
    load_rows(bill_row(100), bill_row(200), bill_row(300))
    april, other_account = bill_row(7, start="2026-04-02T00:00"), bill_row(5, BillingAccountId="2")
    (tmp_path / "april").write_bytes(focus_csv(april, bill_row(1), other_account))
    for _ in range(2):
        call_command("import_invoice", tmp_path / "april")
        assert "aws, 2026-03: $1.00 in 1 row. Left out" in capsys.readouterr().out
        assert march().billed_usd == 605
        assert Invoice.objects.exclude(month=MARCH).get().billed_usd == 7
    load_rows(april, bill_row(100), bill_row(250))
    assert march().billed_usd == 355


def test_two_versions_of_a_bill_are_not_taken_for_its_parts():
    rows = [bill_row(day, start=f"2026-03-{day:02}T10:00") for day in range(1, 31)]
    with pytest.raises(Refusal, match="part-0 and part-1 repeat rows"):
        load_files(focus_csv(*rows[:20]), focus_csv(*rows))
    load_rows(*rows)
    with pytest.raises(Refusal, match="repeat rows"):
        load_rows(*rows, add=True)
    assert march().billed_usd == 465


def test_one_bad_file_refuses_all(tmp_path):
    load_rows(bill_row(1))
    (tmp_path / "good").write_bytes(focus_csv(bill_row(2)))
    (tmp_path / "bad").write_bytes(focus_csv(bill_row(3)) + b"AWS,1\r\n")
    with pytest.raises(CommandError, match=r"Nothing was loaded.*bad, line 3: .*fewer cells"):
        call_command("import_invoice", tmp_path / "good", tmp_path / "bad")
    with pytest.raises(CommandError, match="missing is not a file"):
        call_command("import_invoice", tmp_path / "good", tmp_path / "missing")
    assert march().billed_usd == 1


def test_another_currency_needs_each_months_rate(org):
    rows = [
        bill_row(10, org.ranking, start=f"2026-0{month}-10T10:00", BillingCurrency="EUR") for month in (3, 4)
    ]
    with pytest.raises(Refusal, match="March 2026 is in the currency EUR"):
        load_rows(rows[0])
    with pytest.raises(Refusal, match="EUR:2026-04=RATE"):
        load_rows(*rows, rates="EUR=1.08 EUR:2026-03=1.1")
    for rates in ("EUR=1,08", "EUR=0", "1.08", "EUR=1 EUR=2"):
        with pytest.raises(Refusal, match=r"is not a rate|two rates"):
            load_rows(rows[0], rates=rates)
    assert not Invoice.objects.exists()
    load_rows(rows[0], rates="eur = 1.08")
    assert march().billed_usd == march().matched_usd == Decimal("10.8")
    load_rows(*rows, rates="EUR:2026-03=1.1, EUR:2026-04=1.2")
    assert march().matched_usd == 11
