from datetime import date
from decimal import Decimal

import pytest

from costs import ledger
from costs.finance import statements
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from jobs import doctor, lifecycle
from jobs.backends.base import Observation, ObservedAttempt
from jobs.catalog.models import Cloud
from jobs.catalog.placement import Placement
from jobs.catalog.rates import offer_at
from jobs.states import State
from tests.costs.support import at, get, rows_of
from tests.support.catalog import CATALOGS, ask, load_catalogs, offers_of, ruled, said, set_up_sites
from tests.support.organisation import make_job

RESERVED = """\
p5e.48xlarge,H200,8,192,2048,,20.3242,us-east-2,use2-az1
p6.reserved,B300,8,192,2048,,,us-east-2,use2-az1
"""
AGREED = """
clouds:
  - name: aws
    discount_percent: 40%
    usd_per_hour: {P5e.48xlarge: "34.00", p6.reserved: $70, g.large: 1.9}
"""


@pytest.fixture(autouse=True)
def _sites(org):
    set_up_sites(providers="[aws, gcp, lambda, runpod]")
    load_catalogs(aws=CATALOGS["aws"] + RESERVED)


def best(org, resources, more=""):
    return offers_of(ruled(org.engineer, resources, more))[0]


def on_aws(instance_type, accelerator, spot=False, region="us-east-1"):
    return Placement("aws", region, "", instance_type, 2, accelerator, Decimal(8), spot)


def test_a_discount_changes_the_choice_and_meets_a_cap(org):
    capped = "{accelerators: 'H100:8', use_spot: false, max_hourly_cost: 31}"
    assert best(org, "{accelerators: 'H100:8', use_spot: false}").site == "lambda"
    assert ask(org.engineer, capped).problems

    apply_file(AGREED)

    result = ruled(org.engineer, "{accelerators: 'H100:8', use_spot: false}")
    assert [(offer.site, offer.usd_per_hour) for offer in offers_of(result)[:2]] == [
        ("aws", 30),
        ("lambda", 32),
    ]
    assert said(result, "placement").endswith("That is an agreed price; the list has $50.00.")
    assert best(org, capped).usd_per_hour == 30
    assert apply_file(AGREED).changes == []


def test_spot_keeps_its_price_and_a_named_price_gets_no_discount(org):
    apply_file(AGREED)
    spot = best(org, "{accelerators: 'H100:8', use_spot: true}")
    assert (spot.usd_per_hour, spot.on_demand_usd_per_hour, spot.list_usd_per_hour) == (20, 30, None)
    assert best(org, "{infra: aws, instance_type: g.large}").usd_per_hour == Decimal("1.9")


@pytest.mark.parametrize(("instance_type", "usd"), [("p5e.48xlarge", 34), ("p6.reserved", 70)])
def test_a_type_without_a_list_price_is_placed_once_it_has_a_named_one(org, instance_type, usd):
    resources = f"{{infra: aws, instance_type: {instance_type}}}"
    assert ask(org.engineer, resources).problems

    apply_file(AGREED)

    result = ruled(org.engineer, resources, "num_nodes: 2\n")
    (offer,) = offers_of(result)
    assert (offer.usd_per_hour, offer.placement.gpus, offer.placement.spot) == (2 * usd, 16, False)
    assert offer_at(offer.placement) == offer
    assert any("SkyPilot's own catalog" in warning for warning in result.warnings)


def test_a_named_price_holds_where_no_catalog_lists_the_machine(org):
    notes = apply_file(f"{AGREED}  - {{name: runpod, usd_per_hour: {{8x_H100_SECURE: 19}}}}").notes
    assert ["runpod" in note and "spelling" in note for note in notes] == [True]
    assert best(org, "{infra: runpod, instance_type: 8x_H100_SECURE}").usd_per_hour == 19
    assert offer_at(Placement("runpod", "US", instance_type="8x_H100_SECURE")).usd_per_hour == 19
    assert offer_at(on_aws("p5e.48xlarge", "H200", region="eu-north-1")).usd_per_hour == 68
    assert offer_at(on_aws("p5e.48xlarge", "H200", spot=True, region="eu-north-1")).usd_per_hour is None


def test_a_hosts_named_price_does_not_pay_for_attached_gpus(org):
    apply_file("clouds: [{name: gcp, discount_percent: 50, usd_per_hour: {n1-highmem-4: 0}}]")
    assert best(org, "{infra: gcp, instance_type: n1-highmem-4}").usd_per_hour == 0
    assert best(org, "{infra: gcp, accelerators: 'T4:1'}").usd_per_hour == Decimal("0.49")
    assert (
        offer_at(Placement("gcp", "asia-east1", "", "n1-highmem-4", 1, "T4", Decimal(1))).usd_per_hour is None
    )


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("name: aws, usd_per_hour: {p5e.48xlage: 34}", "type 'p5e.48xlage'. Did you mean 'p5e.48xlarge'?"),
        ("name: aws, usd_per_hour: {p.big: 3, P.BIG: 4}", "has two prices"),
        ("name: aws, usd_per_hour: {p.big: '3,40'}", "not a plain amount"),
        ("name: aws, usd_per_hour: {p.big: -3}", "p.big"),
        ("name: runpod, discount_percent: 5", "has no list prices"),
        *(
            (f"name: aws, discount_percent: '{bad}'", "from 0 to under 100")
            for bad in (100, -5, "NaN", "2,5")
        ),
    ],
)
def test_a_bad_setting_is_refused_with_its_line_and_its_fix(setting, message):
    with pytest.raises(Refusal) as refusal:
        apply_file(f"clouds:\n  - {{{setting}}}")
    ((line, text),) = [(problem.line, problem.message) for problem in refusal.value.problems]
    assert line == 2
    assert message in text
    assert not Cloud.objects.exists()


def test_a_type_that_left_the_catalog_blocks_no_change_and_the_doctor_names_it():
    apply_file(AGREED)
    load_catalogs()
    apply_file("clouds: [{name: aws, discount_percent: 10}]")
    (error,) = doctor._setting_errors(Cloud.objects.get())
    assert "list no instance type" in error


def test_the_pages_edit_and_show_them(client, org):
    client.force_login(org.admin)
    url = "/providers/clouds/aws/"
    errors = (
        client.post(url, {"discount_percent": "120", "usd_per_hour": "p.big: much"}).context["form"].errors
    )
    assert errors.keys() == {"discount_percent", "usd_per_hour"}
    assert "Did you mean" in client.post(url, {"usd_per_hour": "p.bigg: 3"}).text

    client.post(url, {"discount_percent": "12.5 %", "usd_per_hour": "p6.reserved: 72"})

    assert 'value="12.5"' in client.get(url).text
    assert "12.5% off" in client.get("/providers/").text
    (line,) = client.get("/prices/?gpu=B300").context["lines"]
    assert (line.on_demand.usd_per_gpu_hour, line.on_demand.is_agreed) == (9, True)
    assert client.get("/prices/?gpu=H200").context["best_on_demand"].on_demand.usd_per_hour == Decimal(
        "26.25"
    )


def run_for_an_hour(org, day, placement):
    job, start, end = make_job(org.engineer, org.ranking), at(f"{day}T00:00"), at(f"{day}T01:00")
    attempt = ObservedAttempt("only", placement, start, end)
    lifecycle.apply_observation(job.pk, Observation(State.SUCCEEDED, attempts=(attempt,), ended_at=end), end)
    ledger.post([job.pk])
    return job


def test_billing_uses_them_from_then_on_and_focus_tells_list_from_contracted(org):
    january = {"layout": "focus", "from": "2026-01-01", "to": "2026-01-31"}
    earlier = run_for_an_hour(org, "2026-01-05", on_aws("p.big", "H100"))
    statements.close(date(2026, 1, 1), org.finance)
    closed = get(org.finance, "export", **january)

    apply_file(AGREED)
    ledger.post([earlier.pk])
    run_for_an_hour(org, "2026-02-01", on_aws("p.big", "H100"))
    run_for_an_hour(org, "2026-02-02", on_aws("p5e.48xlarge", "H200", region="us-east-2"))
    run_for_an_hour(org, "2026-02-03", on_aws("p.big", "H100", spot=True))

    assert get(org.finance, "export", **january) == closed
    rows = rows_of(get(org.finance, "export", layout="focus"))
    costs = [(Decimal(row["ListCost"]), Decimal(row["ContractedCost"])) for row in rows]
    assert costs == [(100, 100), (100, 60), (68, 68), (40, 40)]
    assert get(org.finance, "summary")["spot_saved_usd"] == "20.00"
