"""`cheapest.csv` holds the answers of SkyPilot's own optimizer, on the same catalogs."""

import csv
import io
from dataclasses import replace
from decimal import Decimal

import pytest
from django.core.management import call_command

from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.catalog.offers import by_price, find_offers
from jobs.catalog.placement import PRICED_CLOUDS
from jobs.catalog.prices.load import read_machines
from jobs.catalog.rates import offer_at
from jobs.catalog.sites import load_sites
from jobs.spec.model import Accelerator, Amount, Request, Spot
from tests.support.catalog import ask, offers_of
from tests.support.needs import shared_data


def through_a_spec(user, row, spot):
    sizes = "".join(f", {key}: {row[key]}" for key in ("cpus", "memory") if row[key])
    resources = f"{{accelerators: '{row['gpu']}:{row['count']}', use_spot: {spot}{sizes}}}"
    answer = ask(user, resources, f"cloud: {row['pinned_cloud'] or 'cheapest'}\n")
    assert {problem.code for problem in answer.problems} <= {"no_offer"}
    return None if answer.problems else offers_of(answer.result)[0]


def as_skypilot_means_it(row):
    request = Request(
        Accelerator(row["gpu"], Decimal(row["count"])),
        row["pinned_cloud"] or None,
        cpus=Amount(Decimal(row["cpus"].rstrip("+"))) if row["cpus"] else None,
        memory_gb=Amount(Decimal(row["memory"].rstrip("+"))) if row["memory"] else None,
        spot=Spot.ONLY if row["spot"] == "1" else Spot.NEVER,
    )
    return min(
        find_offers(request, 1, list(load_sites(list(PRICED_CLOUDS)).values())), key=by_price, default=None
    )


def price(offer):
    return offer and offer.usd_per_hour


@pytest.mark.slow
def test_every_row_gets_the_same_price_or_is_refused(org):
    call_command("sync_prices", "--from", shared_data("catalog"), stdout=io.StringIO())
    apply_file(f"providers: [{', '.join(PRICED_CLOUDS)}]")
    rows = list(csv.DictReader(shared_data("catalog", "cheapest.csv").read_text().splitlines()))
    assert len(rows) == 49

    for row in rows:
        expected = Decimal(row["usd_per_hour"]) if row["result"] == "ok" else None
        assert price(as_skypilot_means_it(row)) == expected, row
        if row["spot"] == "1":
            # In a spec, spot is allowed and not required: a cheaper on-demand offer, or the only one, wins.
            on_demand = price(through_a_spec(org.engineer, row, "false"))
            expected = min(filter(None, [expected, on_demand]), default=None)
        offer = through_a_spec(org.engineer, row, "true" if row["spot"] == "1" else "false")
        assert price(offer) == expected, row
        if not offer:
            continue
        billed = offer_at(offer.placement)
        if billed.is_estimated:
            assert offer.usd_per_hour <= billed.usd_per_hour <= offer.dearest_usd_per_hour, row
        else:
            assert billed == offer, "a job that lands as quoted is billed as quoted"


def test_azures_unquoted_comma_shifts_no_price():
    machines = read_machines("azure", shared_data("catalog", "azure-unquoted.csv").read_bytes())

    (brazil,) = [machine for machine in machines if machine.region == "brazilsouth"]
    assert (brazil.usd_per_hour, brazil.spot_usd_per_hour) == (Decimal("12.24"), Decimal("2.261952"))


def test_an_unpriced_offer_is_only_where_both_the_site_and_the_image_are(db):
    site = replace(load_sites(["aws"])["aws"], regions=("us-east-1", "us-west-2"))
    images = {"us-west-2": "ami-1", "eu-west-1": "ami-2"}
    request = Request(extras={"local_disk": "nvme:100+", "image_id": images})
    assert [offer.placement.region for offer in find_offers(request, 1, [site])] == ["us-west-2"]
