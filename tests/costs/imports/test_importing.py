from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import DataError, connection
from hypothesis import given, settings
from hypothesis import strategies as st

from costs import clock, ledger, periods
from costs.finance import statements
from costs.imports.importing import import_jobs
from costs.imports.reading import Options
from costs.ledger import cost_records
from costs.models import CostRecord, DailyTotal, Entry, Import
from costs.reports import totals
from costs.reports.selection import Selection
from gpuplatform.accounts.changes.renaming import rename
from gpuplatform.accounts.changes.tier import change_tier
from gpuplatform.accounts.models import CostOwner, Team, User
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from gpuplatform.demo.prices import add_prices
from jobs.catalog.models import ClusterGpu
from jobs.models import Attempt, Job
from tests.costs.imports.support import HEADER, NOW, csv_of, ids_of_jobs, imported, problems_of, row
from tests.costs.support import assert_totals_match_entries, get, set_zone

pytestmark = pytest.mark.usefixtures("org")


def spend_by(group):
    return {key: spend.usd for (key,), spend in totals.summary(Selection(), group).rows}


def test_rows_with_one_id_are_a_jobs_attempts(org):
    outcome = imported(
        row("a", 2, spot="yes"), row("b", usd_per_hour="0.20", gpus=0.5, hours=10), row("a", 3)
    )
    assert outcome.size == "2 jobs (3 rows): 37.00 GPU-hours, $98.00"
    job = Job.objects.get(origin_key="a")
    assert (job.user, job.team, job.cost_owner) == (org.engineer, org.search, org.ranking)
    assert [(attempt.number, attempt.spot) for attempt in job.attempts.all()] == [(1, False), (2, True)]
    assert (job.ended_at, job.cost_record.usd) == (NOW - timedelta(days=2), 96)
    assert spend_by("team") == {"search": 98}
    assert_totals_match_entries()


def test_only_four_columns_are_needed():
    outcome = import_jobs(f"job_id,gpus,start,end,colour\n7,2,{NOW - timedelta(hours=1)},{NOW},red".encode())
    assert outcome.size == "1 job (1 row): 2.00 GPU-hours, unpriced"
    assert [note.partition(":")[0] for note in outcome.notes[:2]] == ["Unpriced", "Unattributed"]
    assert outcome.notes[2] == "Columns that were not read: colour."
    assert totals.total(Selection()).unpriced_gpu_hours == 2


def test_a_second_import_adds_nothing_even_after_a_correction():
    imported(row("1"), row("2"))
    Attempt.objects.update(usd_per_hour=1, needs_posting=True)
    ledger.post_due()
    again = imported(row("2", usd_per_hour="24.00", gpus="8.0"), row("1"), row("3"))
    assert again.notes == ["Left out 2 jobs (2 rows) imported before."]
    assert spend_by("team") == {"search": 2 + 2 + 48}


def test_a_file_that_a_spreadsheet_saved_again_adds_nothing():
    imported(row("1040"), row("1041.5"), row("0"))
    again = imported(row("1040.0"), row("1041.5"), row("0.00"))
    assert again.notes == ["Left out 3 jobs (3 rows) imported before."]


def test_a_row_of_units_is_passed_over_only_under_the_header():
    units = ",,,,,,,,,-,UTC,UTC,$/h"
    assert imported(units, row()).size == "1 job (1 row): 16.00 GPU-hours, $48.00"
    assert {line for line, *_ in problems_of(row(), units)} == {3}


@pytest.mark.parametrize("change", [{"gpus": 4}, {"days_ago": 5}, {"cost_owner": "vision/detection"}])
def test_a_known_id_with_another_row_is_refused(change):
    imported(row("1"))
    [(line, _, message)] = problems_of(row("2"), row("1", **change))
    assert line == 3
    assert "imported before" in message
    assert Job.objects.count() == 1


@pytest.mark.parametrize(
    ("cells", "column", "cause"),
    [
        ({"gpus": "many"}, "gpus", "not a number"),
        ({"gpus": "-1"}, "gpus", "Give 0"),
        ({"gpus": "1e30"}, "gpus", "Give 0"),
        ({"usd_per_hour": "-3"}, "usd_per_hour", "from 0 to"),
        ({"job_id": ""}, "job_id", "is empty"),
        ({"job_id": "1.23457E+11"}, "job_id", "lost digits"),
        ({"name": "x" * 201}, "name", "longer than 200"),
        ({"spot": "maybe"}, "spot", "neither true nor false"),
        ({"hours": -1}, "end", "before start"),
        ({"days_ago": -1}, "end", "in the future"),
        ({"start": "1999-01-01 09:00"}, "start", "over 1000 days"),
        ({"job_id": "1"}, "start", "overlaps line 2"),
        ({"job_id": "1", "days_ago": 1, "user": "eng2"}, "user", "an earlier row"),
        ({"cost_owner": "#1/x"}, "cost_owner", "cannot be created"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(cells, column, cause):
    [(line, field, message)] = problems_of(row("1", cost_owner="new/owner"), _second(cells))
    assert (line, field) == (3, column)
    assert cause in message
    assert [*Job.objects.all(), *DailyTotal.objects.all(), *Team.objects.filter(name="new")] == []


def _second(cells):
    return row(**{"job_id": "2", "cost_owner": "new/owner", **cells})


def test_unknown_names_are_kept(org):
    outcome = imported(
        row("1", user="left-us", cost_owner="speech/asr"),
        row("2", user="ENG2@example.com", cost_owner="Search/Ranking"),
        row("3", cost_owner="Vision"),
        row("4", cost_owner=""),
    )
    assert spend_by("team") == {"speech": 48, "search": 48, "vision": 48, "unattributed": 48}
    assert spend_by("user") == {"left-us": 48, "eng2": 48, "eng1": 96}
    assert (outcome.new_teams, outcome.new_cost_owners) == (["speech"], ["speech/asr", "Vision"])
    assert "Users with no account, kept by name: left-us." in outcome.notes
    assert not User.objects.filter(username="left-us").exists()


@pytest.mark.parametrize(
    ("cells", "rate"),
    [
        ({"provider": "AWS", "instance_type": "p5.48xlarge", "zone": "us-east-1a", "gpus": 16}, 110),
        ({"provider": "aws", "instance_type": "p5.48xlarge", "zone": "us-east-1", "spot": "true"}, 21),
        ({"provider": "aws", "instance_type": "p5.48xlarge", "zone": "us-east-1a", "gpus": 3}, None),
        ({"provider": "aws", "instance_type": "p5.48xlarge"}, None),  # its regions differ
        ({"provider": "aws", "accelerator": "H100"}, None),
        ({"provider": "local", "accelerator": "h100"}, 24),
        ({"provider": "local", "accelerator": "H100:8"}, 24),
        ({"provider": "basement", "accelerator": "H100"}, None),
    ],
)
def test_an_empty_rate_is_looked_up(cells, rate):
    add_prices()
    imported(row(usd_per_hour="", **cells))
    assert Attempt.objects.get().usd_per_hour == rate


@pytest.mark.parametrize(
    ("provider", "gpu", "rate", "cluster"),
    [
        ("Nebius", "h100", 16, "north"),
        ("acme", "A100", 8, ""),  # either cluster, at one rate
        ("acme", "T4", None, ""),  # two rates
        ("aws", "H100", None, ""),  # its own machines are in use too
        ("nebius", "L4", None, ""),
    ],
)
def test_a_row_may_name_who_is_paid_for_a_cluster(provider, gpu, rate, cluster):
    apply_file(
        """
        providers: [aws, north]
        clusters:
          - {name: north, infra: k8s/a, provider: nebius, usd_per_gpu_hour: {H100: 2}}
          - {name: eks, infra: k8s/b, provider: aws, usd_per_gpu_hour: {H100: 2}}
          - {name: dc1, infra: k8s/c, provider: acme, usd_per_gpu_hour: {A100: 1, T4: 1}}
          - {name: dc2, infra: k8s/d, provider: acme, usd_per_gpu_hour: {A100: 1, T4: 2}}
        """,
        None,
    )
    outcome = imported(row(usd_per_hour="", provider=provider, accelerator=gpu))
    assert list(Attempt.objects.values_list("usd_per_hour", "cluster")) == [(rate, cluster)]
    assert outcome.notes[0].startswith("Priced" if rate else f"Unpriced: 1 row ({provider} {gpu}).")


def test_an_import_posts_what_the_ledger_would_read_back(monkeypatch):
    def ledger_rows():
        return [list(model.objects.order_by("pk").values()) for model in (Entry, CostRecord, DailyTotal)]

    monkeypatch.setattr("costs.imports.storage.BATCH", 2)
    add_prices()
    ClusterGpu.objects.update(usd_per_gpu_hour="1.234567")
    imported(
        row("own", hours=900, provider="local", accelerator="H100", gpus="0.3333", spot="y", usd_per_hour=""),
        row("spot", provider="aws", instance_type="p5.48xlarge", zone="us-east-1", spot="y", usd_per_hour=""),
        *(row("twice", 9, hours=30), row("twice", 5, usd_per_hour="0.1234567")),
        *(row("instant", hours=0), row("unpriced", usd_per_hour="", cost_owner=""), row("same day")),
    )
    assert Job.objects.get(origin_key="own").cost_record.usd == Decimal("370.332900")
    posted, job_ids = ledger_rows(), list(Job.objects.values_list("id", flat=True))
    assert len(posted[1]) == len(job_ids) == 6
    ledger.post(job_ids)
    cost_records.refresh(job_ids)
    assert ledger_rows() == posted
    assert_totals_match_entries()


def test_a_fault_in_a_later_batch_leaves_nothing(monkeypatch):
    def refresh(job_ids):
        batches.append(job_ids)
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 / %s", [2 - len(batches)])

    batches = []
    monkeypatch.setattr("costs.imports.storage.BATCH", 1)
    monkeypatch.setattr(cost_records, "refresh", refresh)
    with pytest.raises(DataError):
        imported(row("1"), row("2"), row("3"))
    assert [*Job.objects.all(), *Entry.objects.all(), *DailyTotal.objects.all()] == []


def test_jobs_past_retention_are_left_out_until_the_tier_is_raised():
    rows = [row("kept", 89), row("old", 91), row("long", 95), row("long", 10)]
    assert "Left out 1 job (1 row) past retention, which is 90 days." in imported(*rows).notes
    change_tier("scale", None)
    assert imported(*rows).jobs == 1
    assert ids_of_jobs() == {"kept", "long", "old"}


def test_usage_in_a_closed_month_is_a_correction_in_the_open_one(org):
    month = periods.previous_month(clock.today())
    statements.close(month, org.finance)
    dates = {"from": month, "to": periods.month_end(month), "layout": "statement"}
    before = get(org.finance, "export", **dates)
    outcome = imported(row(start=f"{month} 10:00", end=f"{month} 11:00"))
    assert [(each.month, each.is_closed) for each in outcome.months] == [(month, True)]
    assert get(org.finance, "export", **dates) == before
    assert spend_by("day") == {str(clock.today()): 24}


def test_a_file_from_a_german_spreadsheet_reads_right():
    set_zone("Asia/Tokyo")
    day = periods.previous_month(clock.today()).replace(day=20)
    text = (
        "GPU-Nutzung;;;;;\r\n\r\nJob ID;Name;GPUs;Start;End;USD per hour\r\n"
        f"1;Größe;0,5;{day:%d.%m.%Y} 09:00;{day:%d.%m.%Y} 19:00;1.200,50\r\n;;;;;\r\n"
    )
    import_jobs(text.encode("cp1252"))
    attempt = Attempt.objects.get()
    assert (attempt.job.name, attempt.gpus, attempt.usd_per_hour) == ("Größe", 0.5, Decimal("1200.5"))
    assert attempt.started_at == datetime(day.year, day.month, 20, tzinfo=UTC)


@settings(max_examples=60)
@given(
    st.dictionaries(
        st.sampled_from(HEADER.split(",")),
        st.text(max_size=8) | st.sampled_from(["\0", "1e99", "1e-99", "-0", "9999-12-31", "0", "\\N", "/"]),
        max_size=2,
    )
)
def test_any_cell_is_imported_or_refused(cells):
    with suppress(Refusal):
        imported(row(**{"job_id": Job.objects.count() + 1, **cells}))
    assert_totals_match_entries()


def test_the_command_names_the_line_and_can_try_first(tmp_path):
    path, output = tmp_path / "usage.csv", StringIO()
    path.write_bytes(csv_of(row(cost_owner="speech/asr")))
    call_command("import_jobs", path, "--dry-run", stdout=output)
    assert output.getvalue().startswith("Would import 1 job (1 row): 16.00 GPU-hours, $48.00.\nNew teams")
    assert [*Job.objects.all(), *CostOwner.objects.filter(name="speech/asr")] == []
    path.write_bytes(csv_of(row(), row("2", gpus="x")))
    with pytest.raises(CommandError, match=r"usage\.csv:3: gpus 'x' is not a number"):
        call_command("import_jobs", path)


def test_the_command_ends_with_the_months_the_extremes_and_the_way_back(tmp_path):
    path, output = tmp_path / "usage.csv", StringIO()
    day = periods.previous_month(clock.today())
    times = {"start": f"{day} 00:00", "end": f"{day} 10:00"}
    path.write_bytes(
        csv_of(row("slow", usd_per_hour=1, **times), row("dear", **times | {"end": f"{day} 01:00"}))
    )
    call_command("import_jobs", path, stdout=output)
    assert output.getvalue().splitlines() == [
        "Imported 2 jobs (2 rows): 88.00 GPU-hours, $34.00.",
        f"{day:%Y-%m}: 88.00 GPU-hours, $34.00.",
        "Longest: job 'slow' on line 2, 10h 00m, $10.00.",
        "Dearest: job 'dear' on line 3, 1h 00m, $24.00.",
        f"To take it back: gpuplatform undo_import {Import.objects.get().pk}",
    ]


def test_the_summary_has_the_ledgers_sums_by_month():
    rows = [
        row(str(n), days_ago=n * 9, hours=333.3, gpus="0.3333", usd_per_hour="0.777777") for n in range(1, 7)
    ]
    summary = imported(*rows)
    booked = {
        key: (spend.gpu_hours, spend.usd) for (key,), spend in totals.summary(Selection(), "month").rows
    }
    assert {f"{each.month:%Y-%m}": (each.gpu_hours, each.usd) for each in summary.months} == booked
    assert Import.objects.get().total_usd == totals.total(Selection()).usd


def test_finance_creates_cost_owners_but_no_team(org):
    [(line, _, message)] = problems_of(row("1"), row("2", cost_owner="speech/asr"), by=org.finance)
    assert line == 3
    assert "only an admin's import creates teams" in message
    assert imported(row(cost_owner="search/ads"), by=org.finance).new_cost_owners == ["search/ads"]
    assert imported(row("2", cost_owner="speech/asr"), by=org.admin).new_teams == ["speech"]


def test_a_teams_former_name_makes_no_second_team(org):
    rename(org.vision, "sight", org.admin)
    [(_, _, message)] = problems_of(row(cost_owner="vision/ocr"))
    assert "is now called sight" in message


@pytest.mark.parametrize(("team", "encoding"), [("поиск", "cp1251"), ("größe", "cp1252")])
def test_a_new_cost_owner_from_a_file_that_is_not_unicode_needs_its_encoding(team, encoding):
    data = csv_of(row(name=team, cost_owner=f"{team}/{team}")).decode().encode(encoding)
    with pytest.raises(Refusal, match=r"is ambiguous.*--encoding"):
        import_jobs(data)
    assert import_jobs(data, options=Options(encoding=encoding)).new_teams == [team]


def test_a_column_of_money_that_is_passed_over_for_todays_rates_is_pointed_out():
    apply_file("clusters: [{name: lab, infra: k8s/lab, usd_per_gpu_hour: {H100: '2'}}]")
    header, line = csv_of(row(provider="lab", accelerator="H100", usd_per_hour="")).decode().splitlines()[:2]
    notes = import_jobs(f"{header},total_usd,generated\n{line},40,yes".encode(), dry_run=True).notes
    assert notes[1].startswith("The amounts in total_usd were not used.")
