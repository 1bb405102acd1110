from decimal import Decimal
from random import Random

import pytest

from costs import ledger
from costs.invoices.files import OPTIONAL
from gpuplatform.accounts.changes.renaming import rename
from gpuplatform.accounts.models import CostOwner
from jobs.models import Job, Kind
from jobs.moving.models import Move
from tests.costs.invoices.support import bill_row, focus_csv, load_files, load_rows, march
from tests.costs.support import billed, get
from tests.support.organisation import make_attempt


def ran(org, machine="", hours=10, start="2026-03-10T10:00", provider="aws", **fields):
    """At $3 an hour."""
    job = billed(org.engineer, org.ranking, start, hours, provider=provider)
    Job.objects.filter(pk=job.pk).update(name_on_cloud=machine, **fields)
    return job


def test_each_cause_is_told_apart(org):
    owner = org.ranking
    for machine in ("cheaper", "slower", "missing"):
        ran(org, machine)
    late, february = ran(org, "late"), ran(org, "old", start="2026-02-10T10:00")
    load_rows(
        bill_row(24, owner, "cheaper", hours=10),
        bill_row(0, owner, "cheaper", hours=10, ConsumedQuantity=10),
        bill_row(2, owner, "cheaper", ConsumedUnit="GB-Months", ServiceCategory="Storage"),
        bill_row(1, owner, "cheaper", ConsumedUnit="GB"),
        bill_row(33, owner, "slower", start="2026-03-10T09:00", hours=11),
        bill_row(30, owner, "late", hours=10),
        bill_row(12, owner, "late", start="2026-03-10T20:00", hours=4),
        bill_row(5, owner, "old"),
        bill_row(50, owner, "ghost"),
        bill_row(-8, owner, ChargeCategory="Credit"),
        bill_row(70, "nobody"),
        bill_row(0, BilledCost=500, ChargeCategory="Purchase"),
        bill_row(9),
    )
    [aws] = get(org.finance, "reconciliation", month="2026-03")["providers"]
    figures = [aws[f"{name}_usd"] for name in ("billed", "matched", "untagged", "ours", "difference")]
    assert figures == ["728.00", "149.00", "79.00", "120.00", "29.00"]
    assert aws["unknown_tags"] == {"nobody": "70.00"}
    [row] = aws["cost_owners"]
    assert aws["explanation"] == row["explanation"]
    assert row["explanation"] == {
        "price": "-6.00",
        "hours": "3.00",
        "disks_and_network": "3.00",
        "credits": "-8.00",
        "after_end": "17.00",
        "unknown_machines": "50.00",
        "not_on_bill": "-30.00",
    }
    assert {each["machine"]: each["job_id"] for each in row["machines"]} == {
        "late": late.pk,
        "old": february.pk,
        "ghost": None,
    }


def test_a_bill_without_hours_is_explained_by_its_times(org):
    ran(org, "late", hours=2)
    rows = [bill_row(4, org.ranking, "late", f"2026-03-10T{hour}:00") for hour in range(10, 15)]
    load_files(focus_csv(*rows, without=OPTIONAL[1:]))
    assert march().parts == {"after_end": 12, "price_or_hours": 2}


def test_without_machine_names_the_cost_owners_hours_are_compared(org):
    ran(org)
    load_rows(bill_row(30, org.ranking, hours=12))
    assert march().parts == {"price": -5, "hours": 5}


@pytest.mark.parametrize(("provider", "max_length"), [("aws", 248), ("gcp", 35), ("azure", 42)])
def test_a_job_is_found_by_the_name_that_skypilot_gives_its_machines(org, monkeypatch, provider, max_length):
    from sky.jobs.utils import generate_managed_job_cluster_name
    from sky.utils import common_utils

    monkeypatch.setattr(common_utils, "get_user_hash", lambda: "5a3e01c7")
    name = "Fine_tune.the-large-model-again"
    ran(org, provider=provider, remote_name=name, remote_id="41234567")
    ran(org, provider=provider, remote_name=name * 2, kind=Kind.CLUSTER)
    clusters = [generate_managed_job_cluster_name(name, 41234567), name * 2]
    machines = [common_utils.make_cluster_name_on_cloud(each, max_length) for each in clusters]
    load_rows(*(bill_row(30, org.ranking, each, hours=10, ProviderName=provider) for each in machines))
    assert (march().matched_usd, march().parts) == (60, {})


def test_the_machines_that_a_job_got_while_it_was_moving_on_are_its_own(org):
    job = ran(org, hours=1)
    later = make_attempt(job, job.attempts.get().ended_at, hours=9, provider="aws")
    ledger.post([job.pk])
    Job.objects.update(ended_at=later.ended_at, remote_name="train-m1", remote_id="8")
    Move.objects.create(job=job, places=["aws"], remote_name="train", remote_id="7", last_attempt=1)
    load_rows(
        bill_row(3, org.ranking, "train-7-0a1b2c3d", hours=1),
        bill_row(27, org.ranking, "train-m1-8-0a1b2c3d", start="2026-03-10T11:00", hours=9),
    )
    assert (march().difference_usd, march().parts) == (0, {})


def test_a_tag_names_a_cost_owner_by_a_former_or_a_hashed_name_or_once_it_is_added(org):
    long_name = "search/" + "Long" * 20
    load_rows(bill_row(1, org.ranking), bill_row(2, long_name))
    rename(org.ranking, "search/relevance", org.admin)
    assert (march().matched_usd, march().untagged_usd) == (1, 2)
    CostOwner.objects.create(name=long_name, team=org.search)
    assert {row.name: row.matched_usd for row in march().rows} == {"search/relevance": 1, long_name: 2}


def test_the_causes_of_any_bill_add_up_to_its_difference(org):
    random = Random(1)
    machines = ["", *"abcdef"]
    for machine in machines[:5]:
        ran(org, machine, random.uniform(1, 30))
    billed(org.engineer, None, "2026-03-10T10:00", 1, provider="aws")
    for _ in range(8):
        rows = [
            bill_row(
                Decimal(random.randrange(-(10**10), 10**12)).scaleb(-10),
                random.choice([org.ranking, org.ranking, org.detection, ""]),
                random.choice(machines),
                f"2026-03-{random.randrange(10, 13)}T10:00",
                random.randrange(9),
                ConsumedUnit=random.choice(["Hours", "Hours", "GB", ""]),
            )
            for _ in range(12)
        ]
        load_rows(*rows)
        aws = march()
        assert abs(aws.matched_usd + aws.untagged_usd - aws.billed_usd) < Decimal("0.000003")
        for each in (aws, *aws.rows):
            assert sum(each.parts.values()) == each.difference_usd
